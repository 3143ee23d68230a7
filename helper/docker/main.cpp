// Root's module for Docker.
#include "helper/module/main.h"

#include "common/isolation.h"

namespace bobbin::helper {

// The engine has a filter of its own.
Result<> admit(Context& /*helper*/, const op::LaunchDocker& request) {
  TRY(check_own_domain());
  const Isolation least = TRY(least_isolation(TRY(Config::load())));
  if (least == Isolation::kHadoop || !(request.docker.is_waiver() || request.docker.host_pid)) return {};
  return refuse_below(least,
                      "a Docker container that is privileged, in service mode or in the host's PID namespace",
                      "launch it without those");
}

}  // namespace bobbin::helper

namespace bobbin::helper::audit {

inline void add(Subject& subject, const op::LoadImage& request) { subject.object = request.archive; }

inline void add(Subject& subject, const op::SignalDocker& request) { subject.detail = text(request.signal); }

// The image comes last, so that no name of one can pass for a waiver or push one out.
inline void add(Subject& subject, const op::LaunchDocker& request) {
  const DockerOptions& asked = request.docker;
  subject.detail = text(asked.privileged ? "privileged " : "", asked.service_mode ? "service-mode " : "",
                        asked.host_pid ? "host-pid " : "", "image ", asked.image);
}

inline void add(Subject& subject, const op::Docker& request) {
  subject.object = request.subject;
  subject.detail = trim(text(name_of(request.verb), " ", request.detail));
}

}  // namespace bobbin::helper::audit

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kDocker>({arguments, arguments + count});
}
