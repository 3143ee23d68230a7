// What becomes of paused jobs' memory, as one function of the present. A job keeps it for as long as no one
// wants it, then goes to swap, and is ended only when the node is really short.
#pragma once

#include <cstdint>
#include <vector>

namespace bobbin::scheduler {

enum class Swapping : uint8_t { kPossible, kUnderWay, kExhausted };

struct PausedJob {
  uint64_t birth = 0;
  bool by_operator = false;
  int64_t kept = 0;     // in memory, compressed or not
  int64_t swapped = 0;  // out of it
  Swapping swapping = Swapping::kPossible;
};

struct NodeMemory {
  int64_t spare = 0;     // below zero, the node is short
  int64_t promised = 0;  // what running jobs have asked for, and have yet to use
};

enum class Relief : uint8_t { kNone, kSwapOut, kEnd };

// One for each job, in the jobs' order.
std::vector<Relief> relieve(NodeMemory node, const std::vector<PausedJob>& jobs);

}  // namespace bobbin::scheduler
