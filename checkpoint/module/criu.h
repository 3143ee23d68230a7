// Running CRIU, with arguments of root's own making.
#pragma once

#include <functional>

#include "checkpoint/key.h"
#include "common/fd.h"

namespace bobbin::helper {

using Words = std::vector<std::string>;

class Criu {
 public:
  static Result<Criu> open();

  // What a dump and its restore must agree on.
  static Words options(const std::string& action, bool with_connections);

  // `prepare` runs in the child. CRIU keeps `held` open, and outlives this process: killed in the middle of a
  // dump, it could leave the job broken.
  Result<pid_t> start(const Words& arguments, const std::function<Result<>()>& prepare = {},
                      const std::vector<int>& held = {}) const;
  // Waits for it, and fails with the cause, in Bobbin's words or else in the first errors that it wrote.
  Result<> finish(pid_t child) const;
  Result<std::string> output() const;

 private:
  Criu(std::string binary, Fd log) : binary_(std::move(binary)), log_(std::move(log)) {}
  Result<> become_criu(const Words& arguments, const std::vector<int>& held) const;

  std::string binary_;
  Fd log_;
};

}  // namespace bobbin::helper
