// What the daemon's managers all work with.
#pragma once

#include "executor/daemon/helper_link.h"
#include "executor/daemon/keeper.h"
#include "executor/daemon/registry.h"
#include "executor/daemon/runtime.h"
#include "executor/daemon/settings.h"

namespace bobbin::daemon {

struct Parts {
  Loop& loop;
  const Settings& settings;
  Store& store;
  Registry& registry;
  HelperLink& helper;
  Runtime& runtime;
  Keeper& keeper;
};

}  // namespace bobbin::daemon
