// The processes that a job leaves behind may still be writing its output. The init, or else the monitor and
// the daemon, give them time to finish, then TERM, and only then KILL.
#pragma once

#include <chrono>

namespace bobbin {

constexpr std::chrono::seconds kLeftoversFinishWithin{1};
constexpr std::chrono::seconds kLeftoversGrace{5};
// A NodeManager follows its TERM with a KILL, after a delay of its own. This is in case it dies in between.
constexpr std::chrono::minutes kLongestNodeManagerGrace{10};

}  // namespace bobbin
