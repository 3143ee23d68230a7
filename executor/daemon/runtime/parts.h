// What the daemon's managers all work with.
#pragma once

#include "executor/daemon/runtime/helper_link.h"
#include "executor/daemon/runtime/runtime.h"
#include "executor/daemon/runtime/standby.h"
#include "executor/daemon/state/registry.h"
#include "executor/settings/settings.h"

namespace bobbin::daemon {

struct Parts {
  Loop& loop;
  const Settings& settings;
  Store& store;
  Registry& registry;
  HelperLink& helper;
  Runtime& runtime;
  Standby& standby;
};

}  // namespace bobbin::daemon
