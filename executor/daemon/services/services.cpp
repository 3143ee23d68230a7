#include "executor/daemon/services/services.h"

#include <unistd.h>

#include "common/directory.h"
#include "executor/daemon/runtime/service_socket.h"

namespace bobbin::daemon {

Result<> Services::open() {
  directory_ = TRY(open_services_directory());
  std::set<std::string> known;
  for (const auto& [id, container] : core_.registry.all()) {
    if (container->is_service()) known.insert(text(container->record.arrival));
  }
  for (const DirectoryEntry& entry : TRY(read_directory(directory_))) {
    if (!known.contains(entry.name.substr(0, entry.name.find('.'))))
      unlinkat(directory_.get(), entry.name.c_str(), 0);
  }
  return {};
}

// The container may be in the middle of a transition, so the service follows afterwards.
void Services::follow(const ContainerPtr& container) {
  if (container->spec.child_of && container->is_complete())
    core_.loop.post([this, container] { orphan(*container); });
  if (!container->is_service() || (container->erased && !services_.contains(container.get()))) return;
  std::shared_ptr<Service>& service = services_[container.get()];
  if (!service) service = std::make_shared<Service>(core_, container, directory_);
  core_.loop.post([service, erased = container->erased] {
    service->follow();
    if (erased) service->erase();
  });
  if (container->erased) services_.erase(container.get());
}

void Services::orphan(const Container& stand_in) const {
  const auto id = ContainerId::parse(stand_in.spec.child_of.value_or(""));
  const auto found = services_.find(id ? core_.registry.find(*id).get() : nullptr);
  if (found == services_.end()) return;
  if (const Launch* launch = found->second->family().launch_with(text(stand_in.record.arrival)))
    (void)found->second->stop({.child = launch->first}, true);
}

Result<std::shared_ptr<Service>> Services::of(const Container& container) const {
  if (const auto found = services_.find(&container); found != services_.end()) return found->second;
  return fail(Cause::kInvalid, container.id, " is not a service: start one with `bobbin run --service`");
}

}  // namespace bobbin::daemon
