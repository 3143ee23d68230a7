// A job's connections, at a dump.
#pragma once

#include "checkpoint/connections.h"
#include "checkpoint/module/held_files.h"
#include "common/operations.h"

namespace bobbin::helper {

struct SocketPlan {
  std::vector<checkpoint::Connection> connections;  // that are saved whole: all, or none
  std::vector<uint64_t> name_services;  // inodes. Each comes back closed, and its library calls again
  std::vector<checkpoint::Endpoint> sole_listeners;  // those without SO_REUSEADDR
};

// With `last` it may reset connections, as `outside` says.
Result<SocketPlan> plan_sockets(const Job& job, op::Outside outside, bool last);

// The connections that such a listener had closed keep its port for a minute after `saved_at`.
void await_ports(const std::vector<checkpoint::Endpoint>& sole_listeners, int64_t saved_at);

}  // namespace bobbin::helper
