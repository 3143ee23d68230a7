// Only a Docker container's record changes: the engine makes its cgroups after it is written.
#include <cstdio>

#include "helper/shared/records.h"

namespace bobbin::helper {

// No id starts with a dot.
Result<> Records::replace(const ContainerId& id, const Record& record) const {
  const std::string draft = text(".", id);
  TRY(write_all(TRY(open_beneath(directory_, draft, O_WRONLY | O_CREAT | O_TRUNC, 0600)).get(),
                encode_record(record)));
  return check(renameat(directory_.get(), draft.c_str(), directory_.get(), id.str().c_str()),
               "replace the record of ", id);
}

}  // namespace bobbin::helper
