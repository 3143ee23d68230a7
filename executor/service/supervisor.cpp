#include "executor/service/supervisor.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/process.h"
#include "common/start_signal.h"
#include "executor/job/leftovers.h"

namespace bobbin::service {
namespace {

using api::ReportKind;

constexpr std::chrono::milliseconds kLeftoversPoll{10};

std::string describe_signal(int number) {
  const char* name = sigabbrev_np(number);
  return text("killed by ", name != nullptr ? text("SIG", name) : text("signal ", number));
}

void discard(std::vector<pid_t> pids) {
  std::erase(pids, 0);
  for (const pid_t pid : pids) kill(pid, SIGKILL);
  for (const pid_t pid : pids) waitpid(pid, nullptr, 0);
}

}  // namespace

Supervisor::Supervisor(Loop& loop, Outbox& outbox, Mailbox& mailbox, Worlds& worlds)
    : loop_(loop), outbox_(outbox), mailbox_(mailbox), worlds_(worlds), logs_(loop) {
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view name(*each, std::string_view(*each).find('='));
    if (name != api::kSecretVariable && name != api::kServiceFdVariable) environment_.emplace_back(*each);
  }
}

Result<> Supervisor::launch(const api::LaunchChildContainer& order) {
  if (order.command.empty() || order.count == 0) return fail(Cause::kInvalid, "there is nothing to launch");
  if (order.first < next_child_) return {};  // a restarted daemon has repeated it
  next_child_ = order.first + order.count;
  const Spawned spawned = spawn(order);
  if (spawned.failure_status != 0) {
    discard(spawned.pids);
    for (uint32_t child = order.first; child < next_child_; ++child) logs_.close(child);
    worlds_.launch_failed(order.first, spawned.failure_status, spawned.failure);
    outbox_.add({ReportKind::kLaunchFailed, order.first, spawned.failure_status, spawned.failure});
    return {};
  }
  for (uint32_t index = 0; index < order.count; ++index) {
    running_[order.first + index] = {spawned.pids[index]};
    logs_.follow(order.first + index);
  }
  outbox_.add({ReportKind::kLaunched, order.first});
  worlds_.launched(order.first);
  return {};
}

Spawned Supervisor::spawn(const api::LaunchChildContainer& order) {
  const auto of_world = worlds_.open(order);
  if (!of_world) return {{}, kStatusBobbinFailed, of_world.error().message};
  Variables variables{environment_, [&](uint32_t index) {
                        auto own = of_world->own(index);
                        own.push_back(text("BOBBIN_CHILD_ID=", order.first + index));
                        return own;
                      }};
  for (const auto& more :
       {of_world->shared, {"BOBBIN_CHILD_GROUP=" + order.group, "PWD=" + order.work_dir}, order.environment})
    variables.shared.insert(variables.shared.end(), more.begin(), more.end());
  const auto outputs = open_outputs(order);
  if (!outputs) return {{}, kStatusBobbinFailed, outputs.error().message};
  return spawn_children(order, variables, *outputs);
}

Result<Outputs> Supervisor::open_outputs(const api::LaunchChildContainer& order) {
  Outputs outputs(order.count);
  for (uint32_t child = order.first; std::vector<Output> & own : outputs) {
    if (order.log_dir) own = TRY(logs_.open(child++, *order.log_dir));
    if (const auto pmi = worlds_.pmi_output(order.first)) own.push_back(*pmi);
  }
  return outputs;
}

// A pid that has not been reaped, or whose group has members, cannot have been given to another process.
void Supervisor::kill(const api::KillChildContainer& order) {
  for (const uint32_t child : order.children) {
    const auto found = running_.find(child);
    if (found == running_.end()) continue;
    if (order.signal == SIGTERM || order.signal == SIGINT || order.signal == SIGKILL)
      found->second.stopped = true;
    if (order.signal == SIGTERM) found->second.has_grace = true;
    const pid_t pid = found->second.pid;
    if (killpg(pid, order.signal) < 0 && !found->second.exit) ::kill(pid, order.signal);
    if (order.signal == SIGTERM) killpg(pid, SIGCONT);  // a stopped child would never run its handler
  }
}

void Supervisor::signal_all(int number) {
  api::KillChildContainer order{{}, number};
  for (const auto& [child, running] : running_) order.children.push_back(child);
  kill(order);
}

// Waiting for any child makes the kernel walk the list of them all, for each that has ended. So each is asked
// after by its pid. What a rank told PMIx before it ended is heard first.
void Supervisor::reap() {
  bool any_lingers = false;
  for (auto each = running_.begin(); each != running_.end();) {
    auto& [child, running] = *each;
    int status = 0;
    if (!running.exit && waitpid(running.pid, &status, WNOHANG) > 0) note_exit(child, running, status);
    const bool is_over = running.exit && !has_leftovers(running);
    any_lingers = any_lingers || (running.exit && !is_over);
    if (is_over) report_exit(child, running.exit.value_or(api::Report()));
    each = is_over ? running_.erase(each) : std::next(each);
  }
  // They are not the service's children, so no signal tells of their end.
  if (any_lingers) next_look_ = Timer(loop_, kLeftoversPoll, [] { ::kill(getpid(), SIGCHLD); });
}

void Supervisor::note_exit(uint32_t child, Running& running, int wait_status) {
  mailbox_.drain();
  const auto status = static_cast<uint8_t>(shell_status(wait_status));
  api::Report& report = running.exit.emplace(api::Report{ReportKind::kExited, child, status});
  running.ended = Clock::now();
  if (WIFSIGNALED(wait_status) && !running.stopped) report.message = describe_signal(WTERMSIG(wait_status));
  worlds_.exited(child, status,
                 running.stopped  ? "was stopped on request"
                 : report.message ? "was " + *report.message
                                  : text("exited with status ", status));
}

// The daemon kills what is left when it hears of the exit, or when the grace period of a stop is over.
bool Supervisor::has_leftovers(Running& running) {
  if (killpg(running.pid, 0) < 0) return false;
  const auto waited = Clock::now() - running.ended;
  if (!running.has_grace && waited >= kLeftoversFinishWithin && !std::exchange(running.told_to_end, true))
    killpg(running.pid, SIGTERM);
  return running.has_grace || waited < kLeftoversFinishWithin + kLeftoversGrace;
}

// Output that was lost without a word must not pass for a result.
void Supervisor::report_exit(uint32_t child, api::Report report) {
  if (!logs_.close(child) && report.exit_status == 0)
    report = {ReportKind::kExited, child, uint8_t{kStatusBobbinFailed}, "cut off from its log"};
  outbox_.add(std::move(report));
}

}  // namespace bobbin::service
