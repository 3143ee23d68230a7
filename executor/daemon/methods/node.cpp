#include "executor/daemon/methods/methods.h"

namespace bobbin::daemon {

Result<> Node::recover() {
  TRY(jobs.open(core.registry));
  // A full disk must not keep the daemon from starting.
  if (const auto opened = core.store.open_history(core.settings.max_history); !opened)
    log_line("no history is kept: " + opened.error().message);
  TRY(cache.load());
  TRY(images.load_records());
  TRY(preparation.load_records());
  TRY(services.open());
  removal.sweep();
  for (const auto& [id, container] : core.registry.all()) {
    driver.recover(container);
    removal.recover(container);
    localization.take_up(container);
    preparation.follow(container);
    upgrader.follow(container);
    departures.recover(container);
    arrivals.recover(container);
    parking.recover(container);
    scheduler.recover(container);
    paused_memory.watch(container);
    yarn_allocations.tell_kernel(container);
    services.follow(container);
    log_trimmer.follow(container);
  }
  sweep_checkpoints(core.registry);
  move_listener.open();
  scrapes.open();
  log_trimmer.start();
  return {};
}

void Node::entered_state(const ContainerPtr& container) {
  removal.follow_end(container);
  scheduler.track(container);
  scheduler.updater().follow(container);
  paused_memory.follow(container);
  yarn_allocations.tell_kernel(container);
  localization.follow(container);
  cache.follow(container->record);
  upgrader.follow(container);
  metrics.count(*container);
  log_trimmer.follow(container);
  parking.follow_end(container);
  publish_event(*this, *container);
}

void Node::changed(const ContainerPtr& container) {
  preparation.follow(container);
  departures.follow(container);
  arrivals.follow(container);
  parking.follow(container);
  services.follow(container);
  removal.follow(container);
  if (container->erased && container->record.resources->last != 0) cache.tidy_soon();
}

}  // namespace bobbin::daemon
