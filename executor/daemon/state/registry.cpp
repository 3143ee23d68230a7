#include "executor/daemon/state/registry.h"

#include <unistd.h>

#include "common/clock.h"

namespace bobbin::daemon {
namespace {

// They would be deleted with the new container, and after a lost database they may hold results.
Result<> check_directories_are_new(const Container& container) {
  if (!container.terms.has_own_directories) return {};
  for (const std::string& path : {container.record.work_dir, container.record.log_dir}) {
    if (access(path.c_str(), F_OK) == 0)
      return fail(Cause::kState, printable(path),
                  " is left from an earlier container: choose another id, or see `bobbin gc --dry-run`");
  }
  return {};
}

}  // namespace

Result<> Registry::load() {
  for (ContainerPtr& container : TRY(store_.load())) {
    last_number_ = std::max({last_number_, container->record.arrival, container->record.attempt.number});
    containers_[container->id] = container;
    recount(container);
  }
  return {};
}

const Census& Registry::census() const {
  for (const ContainerPtr& container : std::exchange(uncounted_, {})) census_.count(container);
  return census_;
}

ContainerPtr Registry::find(const ContainerId& id) const {
  const auto found = containers_.find(id);
  return found != containers_.end() ? found->second : nullptr;
}

uint64_t Registry::next_number() {
  return last_number_ = std::max<uint64_t>(last_number_ + 1, now_ms() * 1000);
}

Result<> Registry::add(const ContainerPtr& container) {
  if (containers_.size() >= kMaxContainers)
    return fail("the node already has ", kMaxContainers,
                " containers: remove finished ones with `bobbin rm`");
  TRY(check_directories_are_new(*container));
  TRY(store_.save_all(*container));
  containers_[container->id] = container;
  recount(container);
  return {};
}

Result<> Registry::erase(const ContainerPtr& container) {
  TRY(store_.erase(container->id));
  containers_.erase(container->id);
  uncounted_.erase(container);
  census_.strike(container);
  container->erased = true;
  return {};
}

void Registry::recount(const ContainerPtr& container) {
  if (find(container->id) == container) uncounted_.insert(container);
}

}  // namespace bobbin::daemon
