// bobbin-init: a container's first program, run as the job's user. It carries out the job's plan. As PID 1
// it then stays, to forward signals, reap orphans and copy logs; elsewhere it becomes the job. It also starts
// the commands of `bobbin exec`.
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "common/docker.h"
#include "common/process.h"
#include "common/start_signal.h"
#include "executor/init/enter.h"
#include "executor/init/supervisor.h"

namespace bobbin::init {
namespace {

// Started by Docker, it gets over a socket the descriptors that the helper would have left it.
Result<> attach() {
  for (int taken = kPlan; taken <= kStartSignal; ++taken) TRY(check(dup2(STDIN_FILENO, taken), "dup2"));
  const Fd first = TRY(own(socket(AF_UNIX, SOCK_SEQPACKET, 0), "socket"));
  sockaddr_un address{AF_UNIX};
  text(kDockerInitDirectory, "/socket").copy(address.sun_path, sizeof address.sun_path - 1);
  TRY(check(connect(first.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "connect"));
  TRY(check(dup2(first.get(), kStartSignal), "dup2"));
  std::array<char, 16> buffer;
  const Received given = TRY(receive_bytes(first, buffer));
  if (given.descriptors.size() != kStartSignal) return fail("the helper has gone");
  for (int number = 0; number < kStartSignal; ++number)
    TRY(check(dup2(given.descriptors[number].get(), number), "dup2"));
  return {};
}

// Outside Docker it holds nothing that leads out of the container, so that CRIU can dump it.
void let_go(const Job& job, const Fd& monitor) {
  job.logs.close_the_rest(monitor.get());
  if (chdir("/") == 0) malloc_trim(0);
}

// The engine removes the cgroup as soon as this process ends, so it leaves the daemon a moment to read the
// figures.
void report_exit(const Fd& monitor, int status) {
  constexpr timespec kMoment{2, 0};
  if (getpid() == 1 && kill(-1, SIGKILL) == 0) {
    while (waitpid(-1, nullptr, 0) > 0) continue;
  }
  if (send_bytes(monitor, text(kExited, status))) nanosleep(&kMoment, nullptr);
}

}  // namespace
}  // namespace bobbin::init

int main(int count, char** arguments) {
  using namespace bobbin;
  init::set_mask(true);
  prctl(PR_SET_NAME, "bobbin-init");
  const std::string_view mode = count == 2 ? arguments[1] : "";
  const bool in_docker = mode == "attach";
  if (in_docker && !init::attach()) return kStatusBobbinFailed;
  Fd monitor(init::kStartSignal);
  int status = kStatusBobbinFailed;
  auto job = init::start(monitor, status);
  if (!job) {
    report_start_failure(monitor, status, job.error().message);
    return status;
  }
  if (mode == "enter") return init::attend(job->pid, monitor);
  in_docker ? void(send_bytes(monitor, kStarted)) : monitor.close();
  init::let_go(*job, monitor);
  status = init::supervise(*job);
  if (in_docker) init::report_exit(monitor, status);
  _exit(status);
}
