#include "executor/daemon/life/lifecycle.h"

#include "cgroups/usage.h"
#include "common/clock.h"
#include "executor/daemon/life/written_files.h"
#include "executor/daemon/plans/versions.h"
#include "executor/daemon/state/boot.h"
#include "executor/daemon/state/timeline.h"
#include "executor/job/leftovers.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int kMaxInterruptions = 50;
constexpr int kMaxPreparations = 3;
constexpr Duration kFirstReleaseRetry = milliseconds(1);
constexpr Duration kReleasePatience = seconds(2);  // then waiters are told, and the tries go on
constexpr Duration kLongestReleaseRetry = seconds(30);

std::string out_of_memory(const Usage& usage, std::optional<uint64_t> limit) {
  return text("out of memory: the kernel killed ", usage.oom_kills,
              usage.oom_kills == 1 ? " process" : " processes", " (limit ",
              limit ? format_size(*limit) : "none", ", peak ", format_size(usage.memory_peak_bytes), ")");
}

void keep_results(Registry& registry, const ContainerPtr& container) {
  const auto directories = directories_with_results(*container);
  if (directories.empty()) return;
  (void)registry.edit_spec(container, [](api::Spec& spec) { spec.auto_remove = false; });
  container->spec.auto_remove = false;  // on a full disk too
  container->diagnose(text("its files are kept in ", join(directories, " and "), ": `bobbin rm ",
                           container->id, "` deletes them"));
}

}  // namespace

Lifecycle::Lifecycle(Parts parts) : parts_(parts) {
  parts_.runtime.observe(
      {[this](const auto& container, const auto& started) { hear_started(container, started); },
       [this](const auto& container, const auto& ending) { hear_ended(container, ending); }});
}

void Lifecycle::recover(const ContainerPtr& container) {
  container->awaits_client = container->progress.client_pid != 0;
  if (container->is_restarting(Restart::kSwapping)) return;
  container->has_no_process() ? release(container) : parts_.runtime.recover(container);
}

bool Lifecycle::can_start(const Container& container) {
  return container.progress.released && container.holds == 0 && !container.lacks_attachments();
}

void Lifecycle::prepare_attempt(const api::Spec& spec, Progress& progress) {
  progress.linger_ms =
      milliseconds(spec.nodemanager ? kLongestNodeManagerGrace : parts_.settings.kill_grace).count();
  progress.attempt = parts_.registry.next_number();
  progress.boot_id = boot_id();
  progress.cgroup_parent = parts_.settings.cgroup_parent;
  progress.released = false;
}

// Nothing is launched that the next daemon would not know of.
void Lifecycle::start(const ContainerPtr& container) {
  if (container->is_receiving() && container->step() == Step::kWaiting)
    return parts_.registry.record(container, Trigger::kRelocate);
  const auto begun = begin_attempt(container, Trigger::kStart, [](Progress& /*as_it_is*/) {});
  if (!begun) hold_back(container, begun.error().message);
}

// A job that was accepted into the queue is not lost to a fault that is not its own.
void Lifecycle::hold_back(const ContainerPtr& container, const std::string& fault) {
  hold(container, "the node to be mended: " + fault, seconds(1));
}

void Lifecycle::hold(const ContainerPtr& container, const std::string& awaited, Duration time) {
  ++container->holds;
  container->waits_for_room = true;
  note_wait(*container, awaited);
  run_after(parts_.loop, time, [this, container] {
    if (--container->holds == 0) container->is_offered = false;
    if (container->state() == State::kQueued) startable_(container);
  });
  Registry::wake(container);
}

Result<> Lifecycle::add_and_start(const ContainerPtr& container) {
  container->progress.state = State::kStarting;
  prepare_attempt(container->spec, container->progress);
  TRY(parts_.registry.add(container));
  parts_.runtime.start(container);
  return {};
}

Result<> Lifecycle::begin_attempt(const ContainerPtr& container, std::optional<Trigger> trigger,
                                  const std::function<void(Progress&)>& edit) {
  const uint64_t earlier = container->progress.attempt;
  TRY(parts_.registry.request(container, trigger, [&](Progress& progress) {
    prepare_attempt(container->spec, progress);
    edit(progress);
  }));
  // After a power cut it must not be found in the queue again. An attached one does not outlive its client.
  if (!container->spec.attach) parts_.store.sync();
  if (earlier != 0) parts_.runtime.forget(earlier);  // kept until now, if the disk was full when it ended
  parts_.runtime.start(container);
  return {};
}

void Lifecycle::hear_started(const ContainerPtr& container, const Started& started) {
  Progress& progress = container->progress;
  progress.pid = started.pid;
  progress.uid = started.uid;
  progress.monitor_pid = started.monitor_pid;
  progress.engine_cgroups = started.engine_cgroups;
  progress.started_ms = now_ms();
  if (!container->is_restoring()) ++progress.starts;
  container->attachments.clear();
  // A service is STARTING until it says that it is ready.
  const bool runs = container->state() != State::kKilling && !container->is_service();
  parts_.registry.record(container, runs ? std::optional(Trigger::kStarted) : std::nullopt);
}

void Lifecycle::hear_ended(const ContainerPtr& container, const Ending& ending) {
  if (ending.image_is_gone && container->state() == State::kStarting &&
      ++container->interruptions < kMaxPreparations) {
    if (container->progress.paused_by == api::PausedBy::kScheduler) container->progress.paused_by.reset();
    for (const Trigger trigger : {Trigger::kInterrupted, Trigger::kPrepare})
      parts_.registry.record(container, trigger);
    return release(container);
  }
  // Only a container that has been through the queue has a uid before it starts.
  const bool requeue = ending.may_pass && container->progress.uid && !container->is_restoring() &&
                       container->state() == State::kStarting;
  if (requeue) hold_back(container, ending.diagnostic);
  if (!ending.interrupted && !ending.refusal) note_usage(*container);
  if (std::any_of(takers_.begin(), takers_.end(),
                  [&](const Taker& taken) { return taken(container, ending); }))
    return;
  if (!ending.interrupted && !requeue) return complete(container, ending);
  // After a power cut, a status file that says nothing proves nothing.
  if (container->progress.boot_id != boot_id())
    return complete(container, {false, kStatusLost, "the exit status is lost: the node restarted"});
  if (container->state() == State::kKilling)
    return complete(container, {false, kStatusKilled, "killed before it started"});
  if (!requeue && ++container->interruptions >= kMaxInterruptions) {
    return complete(container, {false, kStatusBobbinFailed,
                                text("the launch was interrupted ", kMaxInterruptions,
                                     " times: its processes keep dying before the job starts")});
  }
  if (container->progress.paused_by == api::PausedBy::kScheduler) container->progress.paused_by.reset();
  parts_.registry.record(container, Trigger::kInterrupted);
  release(container);
}

// Read now, because the figures go with the cgroup.
void Lifecycle::note_usage(Container& container) const {
  const auto placement = parts_.runtime.cgroups_of(container);
  if (!placement) return;
  const Usage usage = cgroups::read_usage(*placement);
  container.progress.final_usage = {.cpu_seconds = usage.cpu_seconds,
                                    .memory_peak_bytes = usage.memory_peak_bytes,
                                    .oom_kills = usage.oom_kills};
  if (container.state() == State::kPaused && container.progress.pause.was_damaged(usage)) {
    container.progress.kill_status = kStatusPreempted;
    container.diagnose(text("preempted: ", kKilledWhilePaused));
  }
  if (usage.oom_kills > 0) container.diagnose(out_of_memory(usage, cgroups::read_memory_limit(*placement)));
}

void Lifecycle::complete(const ContainerPtr& container, const Ending& ending) {
  Progress& progress = container->progress;
  progress.exit_status = progress.kill_status.value_or(ending.exit_status);
  progress.finished_ms = ending.time_ms != 0 ? ending.time_ms : now_ms();
  progress.started_ms = std::min(progress.started_ms, progress.finished_ms);
  progress.refusal = ending.refusal;
  if (progress.starts > 0) progress.refusal.reset();  // the directories are this container's after all
  fail_pending(progress, "the container ended first");
  progress.paused_by.reset();
  if (!ending.diagnostic.empty()) container->diagnose(ending.diagnostic);
  if (container->spec.auto_remove && container->spec.keep_files && progress.starts > 0)
    keep_results(parts_.registry, container);
  container->attachments.clear();
  container->waiting_for.reset();
  container->trouble.reset();
  parts_.registry.record(container, Trigger::kEnded);
  if (progress.starts == 0 && !container->stored) parts_.runtime.mark_refused(progress.attempt);
  release(container);
}

void Lifecycle::shelve(const ContainerPtr& container) {
  Progress& progress = container->progress;
  progress.pid = progress.monitor_pid = 0;
  progress.started_ms = 0;
  progress.kill_status.reset();
  progress.paused_by.reset();
  container->waiting_for.reset();
  parts_.registry.record(container, Trigger::kCheckpointed);
  release(container);
}

void Lifecycle::release(const ContainerPtr& container) {
  if (!container->progress.released && !std::exchange(container->releasing, true))
    try_release(container, kFirstReleaseRetry);
}

// A cgroup stays busy for a moment after its last process has been killed.
void Lifecycle::try_release(const ContainerPtr& container, Duration next_delay) {
  parts_.runtime.release(*container, [this, container, next_delay](const Result<>& released) {
    if (released) {
      container->releasing = false;
      container->progress.released = true;
      container->trouble.reset();
      if (container->stored) parts_.runtime.forget(container->progress.attempt);
      parts_.registry.record(container, std::nullopt);
      if (container->state() == State::kQueued) startable_(container);
      return;
    }
    if (next_delay > kReleasePatience && !container->trouble) {
      log_about(container->id, released.error().message);
      container->trouble = released.error();
      Registry::wake(container);
    }
    run_after(parts_.loop, next_delay, [this, container, next_delay] {
      try_release(container, std::min(next_delay * 2, kLongestReleaseRetry));
    });
  });
}

}  // namespace bobbin::daemon
