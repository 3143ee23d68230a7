// A detached job's standard output and error, which its init copies to the logs.
#pragma once

#include <array>

#include "executor/files/log_copy.h"

namespace bobbin::init {

class Logs {
 public:
  // Makes standard output and standard error lead to `stdout` and `stderr` in the directory.
  Result<> open(const std::string& directory);
  // Closes every descriptor but its own, and `spared`.
  bool close_the_rest(int spared) const;
  // For an init that is about to become the job: leaves the copying to a process that is not the job's child.
  Result<> copy_elsewhere();

  std::array<int, 2> pipes() const { return {streams_[0].pipe.get(), streams_[1].pipe.get()}; }
  // Copies what is in the pipes now.
  void copy();
  bool has_untold_loss() const {
    return streams_[0].copier.has_untold_loss() || streams_[1].copier.has_untold_loss();
  }

 private:
  struct Stream {
    Fd pipe;
    Fd log;
    task::LogCopy copier;
  };

  [[noreturn]] void copy_to_the_end();

  std::array<Stream, 2> streams_;
};

}  // namespace bobbin::init
