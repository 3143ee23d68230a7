// A link from a work directory to one of its resources.
#pragma once

#include <string>

#include "common/fields.h"

namespace bobbin {

constexpr const char* kDraftLink = ".bobbin-link";

struct Link {
  std::string name;     // beneath the work directory
  std::string target;   // in a swap, empty to remove the link
  std::string aside;    // where a swap moves a file of the job's that has the name; empty to leave that be
  std::string restore;  // a file that an earlier swap moved aside, and that comes back if it is there
  std::string present;  // the target of Bobbin's link that has the name now, if there is one
  BOBBIN_FIELDS(name, target, aside, restore, present)
};

}  // namespace bobbin
