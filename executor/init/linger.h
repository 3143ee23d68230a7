// A TERM goes to a whole process group, and often the leader is a shell that dies at once while the real
// program is still running its handler. The init and the monitor both wait for that program.
#pragma once

#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <ctime>

namespace bobbin {

inline void linger_for_group(pid_t group) {
  constexpr int kSteps = 1000;  // five seconds in all
  constexpr timespec kStep{0, 5'000'000};
  for (int step = 0; step < kSteps; ++step) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
    if (killpg(group, 0) < 0 && errno == ESRCH) return;
    nanosleep(&kStep, nullptr);
  }
}

}  // namespace bobbin
