// The files of the audit trail. The log is opened for each line and closed again, so no process that gives up
// root can have its descriptor, and any number of helpers can write and rotate without a lock.
#pragma once

#include "common/fd.h"

namespace bobbin::helper {

// With a lower limit on the size of files, the audit trail cannot be kept.
constexpr uint64_t kLeastFileLimit = 64 << 10;

class AuditFiles {
 public:
  // Makes the directory if it is missing. A disk that has no room for it is no error: the lines count as
  // lost.
  Result<> open();
  // Until this is called, nothing is deleted.
  void keep_at_most(uint64_t bytes) { max_bytes_ = bytes; }
  void append(const std::string& line, const std::string& time);

 private:
  Result<> write(const std::string& bytes, const std::string& time) const;
  Result<> prune() const;

  Fd directory_;
  uint64_t max_bytes_ = UINT64_MAX;
  bool lost_ = false;
};

}  // namespace bobbin::helper
