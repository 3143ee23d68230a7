#include "executor/init/start.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/process.h"
#include "common/start_signal.h"
#include "common/wire.h"
#include "executor/files/program.h"
#include "executor/init/prepare.h"

namespace bobbin::init {
namespace {

Result<JobPlan> read_plan() {
  const Fd file(kPlan);
  auto plan =
      TRY(context(read_all(file, kMaxPlanBytes).and_then(wire::decode<JobPlan>), "read the job's plan"));
  if (plan.command.empty()) return fail("the job's plan has no command");
  return plan;
}

// The helper looked the user up, and left the login variables in the init's own environment.
void add_login_environment(std::vector<std::string>& environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    auto same_name = [&](const std::string& each) { return each.starts_with(name); };
    if (std::none_of(environment.begin(), environment.end(), same_name)) environment.emplace_back(variable);
  }
}

bool wait_for_go(const Fd& monitor) {
  std::array<char, 16> buffer{};
  const auto answer = receive_bytes(monitor, buffer);
  return answer && answer->bytes == kGo;
}

// Both return errno if the command could not be executed.
int become_job(char* const* arguments, const JobPlan& plan) {
  set_mask(false);
  const sock_fprog filter{static_cast<uint16_t>(plan.filter.size()),
                          reinterpret_cast<sock_filter*>(const_cast<uint64_t*>(plan.filter.data()))};
  if (!plan.filter.empty() &&
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) < 0)
    return errno;
  execvp(arguments[0], arguments);
  return errno;
}

int spawn_job(char* const* arguments, const JobPlan& plan, pid_t& job) {
  volatile int failure = 0;
  // NOLINTBEGIN(*vfork*): copying the page tables would be a tenth of a launch, and the init has one thread.
  const pid_t child = vfork();
  if (child == 0) {
    const bool leads = setsid() >= 0;
    if (leads && plan.stay == Stay::kForAnExec) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    failure = leads ? become_job(arguments, plan) : errno;
    _exit(kStatusCannotExecute);
  }
  // NOLINTEND(*vfork*)
  job = child;
  return child < 0 ? errno : failure;
}

bool stays(const JobPlan& plan) {
  return plan.stay == Stay::kAsFirstProcess ? getpid() == 1 : plan.stay != Stay::kNever;
}

Result<pid_t> run_command(const JobPlan& plan, int& status) {
  const auto arguments = c_strings(plan.command);
  auto environment = c_strings(plan.environment);
  environ = environment.data();
  pid_t job = 0;
  const int failure =
      stays(plan) ? spawn_job(arguments.data(), plan, job) : become_job(arguments.data(), plan);
  const std::string path = getenv("PATH") != nullptr ? getenv("PATH") : "";
  environ = nullptr;
  if (failure == 0) return job;
  status = failure == ENOENT ? kStatusNotFound : kStatusCannotExecute;
  const std::string& program = plan.command.front();
  if (const auto why =
          failure == ENOENT ? missing_interpreter(find_program(program, path, ".")) : std::nullopt)
    return fail("execute ", quote(program), ": ", *why);
  const bool relative = contains(program, '/') && !program.starts_with('/');
  return fail_with_errno(failure, "execute ", quote(program),
                         relative ? " in the job's work directory, " + plan.work_dir : "");
}

}  // namespace

void set_mask(bool block_all) {
  sigset_t signals;
  block_all ? sigfillset(&signals) : sigemptyset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
}

Result<Job> start(const Fd& monitor, int& status) {
  TRY(check(fcntl(monitor.get(), F_SETFD, FD_CLOEXEC), "take the monitor's socket"));
  JobPlan plan = TRY(read_plan());
  if (plan.login_environment) add_login_environment(plan.environment);
  if (!send_bytes(monitor, kReady)) return fail("the monitor is gone");
  const auto made = make_directories(plan, status);
  if (!wait_for_go(monitor)) return fail("the monitor is gone");
  TRY(Result<>(made));
  TRY(prepare(plan, kFirstFile, status));
  Job job{0, plan.linger_ms};
  if (!plan.log_dir.empty()) TRY(job.logs.open(plan.log_dir));
  if (!plan.log_dir.empty() && !stays(plan)) TRY(job.logs.copy_elsewhere());
  if (plan.ignores_sigpipe) (void)signal(SIGPIPE, SIG_IGN);
  job.pid = TRY(run_command(plan, status));
  return job;
}

}  // namespace bobbin::init
