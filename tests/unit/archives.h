// Makes archives for the tests.
#pragma once

#include <archive_entry.h>

#include "tests/unit/support.h"

namespace bobbin::test {

struct Member {
  std::string path;
  std::string content;     // or a link's target
  mode_t type = AE_IFREG;  // 0 for a hard link
};
using Members = std::vector<Member>;

// Names are written as they are, and in the locale "C" with no mark of their encoding.
std::string pack(const Members& members, const char* format = "gnutar", const char* filter = nullptr,
                 const char* locale = "C");

}  // namespace bobbin::test
