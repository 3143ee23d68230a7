// A container's life, as one function. It makes no system call, so a test can walk every life.
#pragma once

#include "executor/daemon/life/events.h"

namespace bobbin::daemon {

// What a step may know of the world.
struct Facts {
  int64_t now_ms = 0;
  std::string_view boot_id;
  std::string_view cgroup_parent;
  uint64_t next_attempt = 0;
  Milliseconds kill_grace{};
  std::vector<std::string> results;  // the directories in which a job with Spec::keep_files has left any
};

// What is done with a step's record, from the least to the most.
enum class Keep : uint8_t {
  kQuietly,     // Nothing is stored, and no one is told.
  kInMemory,    // The features and the waiting calls are told, as with all below.
  kIfPossible,  // It has happened, or must, so it takes effect even on a full disk.
  kOrRefuse,    // If it cannot be stored, the step does not happen.
  kOrWait,      // The same, and event::NotStored follows.
};

struct Next {
  Record record;
  Effort effort;
  Keep keep = Keep::kQuietly;
  bool entered_state = false;
  bool can_be_admitted = false;      // It is QUEUED, and nothing of its own holds it back any more.
  std::vector<effect::Any> effects;  // to be performed once the record is stored
};

// Fails if the event is not one for the container's state.
Result<Next> step(const Container& container, const event::Any& event, const Facts& facts);

}  // namespace bobbin::daemon
