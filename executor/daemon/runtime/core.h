// What the daemon's features all work with.
#pragma once

#include "executor/daemon/runtime/helper_link.h"
#include "executor/daemon/runtime/jobs.h"
#include "executor/daemon/runtime/standby.h"
#include "executor/daemon/state/registry.h"
#include "executor/settings/settings.h"

namespace bobbin::daemon {

class Driver;

struct Core {
  Loop& loop;
  const Settings& settings;
  Store& store;
  Registry& registry;
  HelperLink& helper;
  Jobs& jobs;
  Driver& driver;
  Standby& standby;
};

}  // namespace bobbin::daemon
