// The listening socket that a service is given. It has a name in the daemon's directory, so that the next
// daemon can connect to it again.
#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

Result<Fd> open_services_directory();

Result<Fd> listen_for_service(const Container& service);
Result<Fd> connect_to_service(const Container& service);
void remove_service_socket(const Container& service);

}  // namespace bobbin::daemon
