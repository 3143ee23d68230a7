// Root's say in how every container is confined. It is read at each launch, so that a daemon cannot hold on
// to a laxer one by keeping its helper alive.
#pragma once

#include "helper/shared/context.h"

namespace bobbin::helper {

// Outside its domain the helper could label nothing.
Result<> check_own_domain();
Failure refuse_below(Isolation least, const std::string& asked, const std::string& remedy);

// Refuses a launch below isolation.minimum, and brings the helper's filter up to date.
Result<> admit(Context& helper, const op::Launch& request);

// Every operation that starts a container has a Launch in it. A module may overload this.
template <class Operation>
Result<> admit(Context& helper, const Operation& request) {
  if constexpr (requires { request.launch; }) return admit(helper, request.launch);
  return {};
}

}  // namespace bobbin::helper
