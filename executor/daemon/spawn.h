#pragma once

#include <spawn.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/process.h"

namespace bobbin::daemon {

// Starts a child with `input` as its standard input, and no environment. The kernel reaps it.
inline Result<pid_t> spawn_program(const std::string& program, const std::vector<std::string>& arguments,
                                   const Fd& input, const rlimit* open_files = nullptr) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  rlimit own_limit{};
  prlimit(0, RLIMIT_NOFILE, open_files, &own_limit);
  pid_t pid = 0;
  const int failure = posix_spawn(&pid, program.c_str(), &actions, nullptr, c_strings(arguments).data(),
                                  c_strings({}).data());
  setrlimit(RLIMIT_NOFILE, &own_limit);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return fail_with_errno(failure, "execute ", program);
  return pid;
}

}  // namespace bobbin::daemon
