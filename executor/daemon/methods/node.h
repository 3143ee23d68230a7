// The daemon's managers, wired together.
#pragma once

#include "executor/daemon/docker/preparation.h"
#include "executor/daemon/life/removal.h"
#include "executor/daemon/monitoring/log_trimmer.h"
#include "executor/daemon/monitoring/scrapes.h"
#include "executor/daemon/moves/listener.h"
#include "executor/daemon/resources/localization.h"
#include "executor/daemon/resources/upgrader.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/daemon/scheduling/paused_memory.h"
#include "executor/daemon/scheduling/updater.h"
#include "executor/daemon/scheduling/yarn_allocations.h"
#include "executor/daemon/services/services.h"

namespace bobbin::daemon {

struct Node {
  explicit Node(Parts shared) : parts(shared) {
    localization.on_localized([this](const ContainerPtr& container) { scheduler.reconsider(container); });
    localization.on_arrived([this](const ContainerPtr& container) { preparation.take_up(container); });
    preparation.on_prepared([this](const ContainerPtr& container) { scheduler.reconsider(container); });
    removal.on_erased([this] { cache.tidy_soon(); });
  }

  Result<> recover() {
    // A full disk must not keep the daemon from starting.
    if (const auto opened = parts.store.open_history(parts.settings.max_history); !opened)
      log_line("no history is kept: " + opened.error().message);
    TRY(cache.load());
    TRY(images.load_records());
    TRY(services.open());
    for (const auto& [id, container] : parts.registry.all()) {
      lifecycle.recover(container);
      control.recover(container);
      removal.recover(container);
      localization.take_up(container);
      preparation.take_up(container);
      upgrader.recover(container);
      departures.recover(container);
      arrivals.recover(container);
      scheduler.recover(container);
      paused_memory.watch(container);
      yarn_allocations.tell_kernel(container);
      services.recover(container);
    }
    sweep_checkpoints(parts.registry);
    move_listener.open();
    scrapes.open();
    log_trimmer.start();
    return {};
  }

  Parts parts;
  Lifecycle lifecycle{parts};
  Control control{parts, lifecycle};
  Removal removal{parts, control};
  Scheduler scheduler{parts, lifecycle, control};
  Updater updater{parts, scheduler};
  PausedMemory paused_memory{parts, control};
  YarnAllocations yarn_allocations{parts};
  Cache cache{parts};
  Localization localization{parts, lifecycle, cache};
  Upgrader upgrader{parts, lifecycle, cache};
  Images images{parts};
  Preparation preparation{parts, lifecycle, images};
  Departures departures{parts, lifecycle, control};
  Arrivals arrivals{parts, lifecycle, control, {removal, scheduler, cache, localization, preparation}};
  MoveListener move_listener{parts, departures, arrivals};
  Services services{parts, control};
  Metrics metrics{parts, scheduler, cache};
  Scrapes scrapes{parts, metrics};
  LogTrimmer log_trimmer{parts};
  WorkerQuota users_workers;
};

}  // namespace bobbin::daemon
