#include "executor/daemon/plans/service_spec.h"

#include <unistd.h>

#include "common/paths.h"
#include "executor/api/service.h"

namespace bobbin::daemon {
namespace {

constexpr int kFirstAfterInits = 5;

std::string stock_service() { return paths::internal_program("bobbin-service"); }

Result<> check_stand_in(const api::Spec& spec) {
  TRY(context(ContainerId::parse(spec.child_of.value_or("")), "the service's id"));
  if (!spec.nodemanager) return fail(Cause::kInvalid, "only a NodeManager's container can stand for a child");
  if (spec.service) return fail(Cause::kInvalid, "a child cannot be a service");
  if (spec.execution_type == ExecutionType::kOpportunistic)
    return fail(Cause::kInvalid, "a child is paused only with its service, so it cannot be opportunistic");
  return {};
}

}  // namespace

Result<> settle_service(api::Spec& spec) {
  if (!spec.service && !spec.child_of) return {};
  if (spec.isolation == Isolation::kMovable || spec.isolation == Isolation::kDocker ||
      (spec.nodemanager && spec.nodemanager->runc))
    return fail(Cause::kInvalid,
                "a service or its child can be neither movable nor a Docker or runc container");
  if (spec.child_of) return check_stand_in(spec);
  if (spec.service && (spec.service->timeout_ms == 0 || spec.service->timeout_ms > kMaxServiceTimeoutMs))
    return fail(Cause::kInvalid, "a service's time-out must be from 1 ms to 1 h");
  if (spec.command.empty() && access(stock_service().c_str(), F_OK) < 0)
    return fail(Cause::kDenied,
                "the stock service is not installed on this node: it is in the package bobbin-mpi, and needs "
                "PMIx 4.1.3 to build");
  if (spec.command.empty()) spec.command = {stock_service()};
  return {};
}

int service_descriptor(const Container& service) {
  const auto& nodemanager = service.spec.nodemanager;
  return kFirstAfterInits + (nodemanager ? static_cast<int>(nodemanager->files.size()) : 0);
}

void plan_for_services(const Container& container, JobPlan& plan) {
  const api::Spec& spec = container.spec;
  if (spec.child_of) {
    plan.command.insert(plan.command.begin(),
                        {paths::program("bobbin"), "child", "start", *spec.child_of, "--stand-in",
                         container.id.str(), "--group=" + spec.child_group.value_or("default"), "--"});
  }
  if (!spec.service) return;
  std::erase_if(plan.environment,
                [](const std::string& each) { return each.starts_with(text(api::kServiceFdVariable, "=")); });
  plan.environment.push_back(text(api::kServiceFdVariable, "=", service_descriptor(container)));
  plan.environment.push_back(text(api::kStockServiceVariable, "=", stock_service()));
}

bool of_one_application(const Container& one, const Container& other) {
  return one.spec.user == other.spec.user && !one.yarn_application().empty() &&
         one.yarn_application() == other.yarn_application();
}

}  // namespace bobbin::daemon
