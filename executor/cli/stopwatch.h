// For a call that may take long and has no progress to tell: on a terminal, a line that counts the seconds.
#pragma once

#include "executor/client/client.h"
#include "executor/output/progress_bar.h"

namespace bobbin::cli {

class Stopwatch {
 public:
  // `what` is like "killing sort1".
  explicit Stopwatch(std::string what);

  // For calls that end before this does.
  client::CallOptions options();
  // Real progress, shown here, keeps the seconds away for as long as it has a line.
  ProgressBar& bar() { return bar_; }

 private:
  Result<> tick();

  std::string what_;
  Fd timer_;
  uint64_t seconds_ = 0;
  ProgressBar bar_;
  ProgressBar own_;
};

}  // namespace bobbin::cli
