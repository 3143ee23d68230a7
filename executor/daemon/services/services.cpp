#include "executor/daemon/services/services.h"

#include <unistd.h>

#include "common/directory.h"
#include "executor/daemon/runtime/service_socket.h"

namespace bobbin::daemon {

Services::Services(Parts parts, Control& control) : parts_(parts), control_(control) {
  parts_.registry.listen([this](const ContainerPtr& container) { take_up(container); });
}

Result<> Services::open() {
  directory_ = TRY(open_services_directory());
  std::set<std::string> known;
  for (const auto& [id, container] : parts_.registry.all()) {
    if (container->is_service()) known.insert(text(container->progress.arrival));
  }
  for (const DirectoryEntry& entry : TRY(read_directory(directory_))) {
    if (!known.contains(entry.name.substr(0, entry.name.find('.'))))
      unlinkat(directory_.get(), entry.name.c_str(), 0);
  }
  return {};
}

// A listener may cause no transition, and a waiter is in the middle of one, so the service follows
// afterwards.
void Services::take_up(const ContainerPtr& container) {
  if (container->spec.child_of && container->is_complete())
    parts_.loop.post([this, container] { orphan(*container); });
  if (!container->is_service() || services_.contains(container.get())) return;
  const auto service = services_[container.get()] =
      std::make_shared<Service>(parts_, control_, container, directory_);
  Registry::wait(container, [this, service, key = container.get()] {
    const bool erased = key->erased;
    parts_.loop.post([service, erased] {
      service->follow();
      if (erased) service->erase();
    });
    if (erased) services_.erase(key);
    return erased;
  });
}

void Services::orphan(const Container& stand_in) const {
  const auto id = ContainerId::parse(stand_in.spec.child_of.value_or(""));
  const auto found = services_.find(id ? parts_.registry.find(*id).get() : nullptr);
  if (found == services_.end()) return;
  if (const Launch* launch = found->second->family().launch_with(text(stand_in.progress.arrival)))
    (void)found->second->stop({.child = launch->first}, true);
}

Result<std::shared_ptr<Service>> Services::of(const Container& container) const {
  if (const auto found = services_.find(&container); found != services_.end()) return found->second;
  return fail(Cause::kInvalid, container.id, " is not a service: start one with `bobbin run --service`");
}

}  // namespace bobbin::daemon
