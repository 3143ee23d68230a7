// What is special in the spec of a service, and of a YARN container that stands for a child of one.
#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

constexpr uint32_t kMaxServiceTimeoutMs = 3'600'000;

// Checks it, and gives a service with no command the stock one. The isolation must have been settled.
Result<> settle_service(api::Spec& spec);

// The number of its socket in the service. The cgroup directories for its children follow, in the order of
// its placement.
int service_descriptor(const Container& service);

// Tells a service where its socket is, and has a stand-in ask for its command to be run as a child.
void plan_for_services(const Container& container, JobPlan& plan);

// Both are a NodeManager's, for the same user's same application.
bool of_one_application(const Container& one, const Container& other);

}  // namespace bobbin::daemon
