// What CRIU leaves wrong with a job's descriptors:
// - pipes and sockets are root's, so the job could not open /dev/stdout, and a firewall would take it for
// root;
// - a periodic timerfd that has fired is set again only when it is read, so in a frozen job it looks
// disarmed, and
//   is restored that way.
#pragma once

#include "helper/shared/users.h"

namespace bobbin::helper {

// For a job that CRIU has rebuilt, and that has yet to run.
Result<> mend_descriptors(const std::vector<pid_t>& threads, const Account& user);

}  // namespace bobbin::helper
