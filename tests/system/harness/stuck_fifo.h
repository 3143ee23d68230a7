// A FIFO that puts whoever opens it into a sleep that neither the freezer nor KILL can reach, as a dead NFS
// server would.
#pragma once

#include "tests/system/harness/system.h"

namespace bobbin::test {

class StuckFifo {
 public:
  StuckFifo();
  StuckFifo(const StuckFifo&) = delete;
  StuckFifo& operator=(const StuckFifo&) = delete;
  ~StuckFifo();

  // Starts a job, and waits until it is stuck.
  void trap(const std::string& id, const Words& options) const;

 private:
  std::string path_;
  pid_t holder_;
};

}  // namespace bobbin::test
