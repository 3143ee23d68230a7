// The node's scheduling policy, as one function of the present. It keeps no state and makes no system call,
// so a restarted daemon decides just as its predecessor would have. It deals in requests; relief.h deals in
// the memory that paused jobs really keep.
#pragma once

#include <cstdint>
#include <vector>

#include "common/usage.h"

namespace bobbin::scheduler {

struct Resources {
  int64_t memory = 0;
  int64_t millicpus = 0;

  bool operator==(const Resources&) const = default;
  Resources operator+(Resources other) const { return {memory + other.memory, millicpus + other.millicpus}; }
  Resources operator-(Resources other) const { return {memory - other.memory, millicpus - other.millicpus}; }
  bool within(Resources limit) const { return memory <= limit.memory && millicpus <= limit.millicpus; }
};

enum class Phase : uint8_t {
  kQueued,   // wants to start
  kPaused,   // wants to resume
  kGrowing,  // runs, and wants more than it holds
  kActive,   // starting, running or resuming
  kPausing,  // will soon hold nothing
  kHeld,     // paused by an operator
  kLeaving,  // is being killed, and will soon hold nothing
  kStuck,    // was killed, but is still there
};

struct Claim {
  uint64_t arrival = 0;  // orders those that wait
  uint64_t birth = 0;    // orders those that have started; the largest is the youngest
  ExecutionType type = ExecutionType::kGuaranteed;
  Phase phase = Phase::kQueued;
  Resources request;
  Resources holds;       // what it may use at this moment
  bool overdue = false;  // it has waited for so long that later claims may no longer take its room
};

enum class Preemption : uint8_t { kPause, kKill };
constexpr auto names_of(Preemption /*tag*/) { return std::array{"pause", "kill"}; }

struct Policy {
  Resources capacity;
  Preemption preemption = Preemption::kPause;
};

enum class Verdict : uint8_t {
  kLeaveAlone,
  kAdmit,  // start, resume or grow
  kPause,
  kKillByPolicy,
  kAwaitPreemption,  // its room is reserved, and on its way
  kAwaitRoom,
};

struct Decision {
  Verdict verdict = Verdict::kLeaveAlone;
  Resources lacking;  // for those that wait
};

// One decision for each claim, in the claims' order.
std::vector<Decision> plan(const Policy& policy, const std::vector<Claim>& claims);

}  // namespace bobbin::scheduler
