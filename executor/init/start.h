// From the init's descriptors to a running command.
#pragma once

#include "executor/init/logs.h"

namespace bobbin::init {

enum Descriptor : uint8_t { kPlan = 3, kStartSignal, kFirstFile };

void set_mask(bool block_all);

struct Job {
  pid_t pid = 0;
  uint32_t linger_ms = 0;
  Logs logs;
};

// Returns unless the plan is to become the job. On failure, `status` is what to end with.
Result<Job> start(const Fd& monitor, int& status);

}  // namespace bobbin::init
