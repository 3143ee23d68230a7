// The init's work once the job runs: forwarding signals, reaping orphans, and copying logs.
#pragma once

#include "executor/init/start.h"

namespace bobbin::init {

// Returns the job's status, once the processes that it leaves behind have had their chance to finish.
int supervise(Job& job);

}  // namespace bobbin::init
