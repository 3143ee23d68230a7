// The daemon's features, and the order in which they hear of a change to a container.
#pragma once

#include <list>

#include "executor/daemon/docker/preparation.h"
#include "executor/daemon/life/removal.h"
#include "executor/daemon/monitoring/log_trimmer.h"
#include "executor/daemon/monitoring/scrapes.h"
#include "executor/daemon/moves/listener.h"
#include "executor/daemon/moves/parking.h"
#include "executor/daemon/resources/localization.h"
#include "executor/daemon/resources/upgrader.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/daemon/scheduling/paused_memory.h"
#include "executor/daemon/scheduling/yarn_allocations.h"
#include "executor/daemon/services/services.h"
#include "executor/server/server.h"

namespace bobbin::daemon {

struct Node : Features {
  Node(Loop& loop, const Settings& settings, Store& store, Registry& registry, HelperLink& helper,
       const cgroups::Layout& layout, Standby& standby)
      : core{loop, settings, store, registry, helper, jobs, driver, standby},
        jobs(loop, helper, layout, driver) {}

  Result<> recover();

  void entered_state(const ContainerPtr& container) override;
  void changed(const ContainerPtr& container) override;
  void admit(const ContainerPtr& container) override { scheduler.reconsider(container); }
  void swap_links(const ContainerPtr& container, const Done& done) override {
    upgrader.swap_links(container, done);
  }

  Core core;
  Driver driver{core, *this};
  Jobs jobs;
  Removal removal{core};
  Scheduler scheduler{core};
  PausedMemory paused_memory{core};
  YarnAllocations yarn_allocations{core};
  Cache cache{core};
  Localization localization{core, cache};
  Upgrader upgrader{core, cache};
  Images images{core};
  Preparation preparation{core, cache, images};
  Departures departures{core};
  Arrivals arrivals{core, {removal, scheduler, cache, localization}};
  Parking parking{core, departures, arrivals, scheduler};
  MoveListener move_listener{core, departures, arrivals};
  Services services{core};
  Metrics metrics{core, scheduler, cache};
  Scrapes scrapes{core, metrics};
  LogTrimmer log_trimmer{core};
  WorkerQuota users_workers;
  std::list<Call> subscribers;  // to Events
};

}  // namespace bobbin::daemon
