#include "executor/daemon/services/service.h"

#include <csignal>

#include "executor/daemon/plans/service_spec.h"
#include "executor/daemon/runtime/service_socket.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

using api::ReportKind;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr Duration kTick = milliseconds(50);
constexpr Duration kForcedGrace = seconds(1);
constexpr Duration kReportPatience = seconds(5);
constexpr Duration kHangUpPatience = seconds(3);
constexpr Duration kLaunchPatiencePerChild = milliseconds(20);
constexpr uint32_t kCgroupsPerTurn = 128;
constexpr size_t kShownCommandBytes = 100;

api::Limits shown(const Limits& limits) {
  api::Limits given;
  if (limits.memory_bytes != 0) given.memory_bytes = limits.memory_bytes;
  if (limits.millicpus != 0) given.cpus = limits.millicpus / 1000.0;
  if (limits.pids != 0) given.pids = limits.pids;
  return given;
}

milliseconds timeout_of(const Container& container) {
  return milliseconds(container.spec.service.value_or(api::ServiceSpec{}).timeout_ms);
}

}  // namespace

Service::Service(Core core, ContainerPtr container, const Fd& directory)
    : core_(core),
      container_(std::move(container)),
      journal_(directory, text(container_->record.arrival, ".children")) {
  if (const auto loaded = context(journal_.load(family_), "read the record of its children"); !loaded)
    unreadable_ = loaded.error();
}

void Service::follow() {
  if (container_->is_complete()) return finish();
  if (!container_->record.has_started() || std::exchange(connected_, true)) return;
  if (container_->state() == State::kStarting)
    ultimatum_ = {timeout_of(*container_),
                  text("it was not ready within ", timeout_of(*container_).count(), " ms")};
  keep_connecting();
}

// A fault of the daemon's own, such as a lack of descriptors, must not cost the service its life.
void Service::keep_connecting() {
  if (finished_) return;
  if (const auto connected = connect();
      unreadable_ || failed_with(connected, ECONNREFUSED) || failed_with(connected, ENOENT)) {
    hear_broken({connected.error().message, EPIPE});
  } else if (!connected) {
    reconnect_ = Timer(core_.loop, seconds(1), [this] { keep_connecting(); });
  }
  settle();
}

Result<> Service::connect() {
  if (unreadable_) return Failure(*unreadable_);
  cgroups_ = TRY(ChildCgroups::open(TRY(core_.jobs.cgroups_of(*container_))));
  Fd reports = TRY(connect_to_service(*container_));
  Fd orders = TRY(connect_to_service(*container_));
  link_.emplace(core_.loop, container_->record.uid.value_or(0), std::move(reports), std::move(orders),
                ServiceLink::Observer{[this](const auto& heard) { hear(heard); },
                                      [this](const Error& error) { hear_broken(error); }});
  link_->take_reports({.after = family_.reports(), .stored = family_.reports()});
  // What an earlier daemon left under way.
  for (const auto& [first, launch] : family_.launches()) {
    if (!launch.outcome) unprepared_.push_back(first);
  }
  std::vector<uint32_t> doomed;
  for (const uint32_t child : family_.alive()) {
    if (family_.children().at(child).state == State::kKilling && family_.launch_of(child).outcome)
      doomed.push_back(child);
  }
  order_kills(doomed);
  for (const uint32_t child : cgroups_->list()) {
    if (!family_.is_alive(child)) litter_.push_back(child);
  }
  return {};
}

// The monitor has emptied the service's cgroup, and so the children's.
void Service::finish() {
  if (std::exchange(finished_, true)) return;
  if (link_) link_->drain();
  link_.reset();
  remove_service_socket(*container_);
  core_.standby.need(Standby::For::kService, container_.get(), false);
  if (container_->record.exit.time_ms < taken_up_ms_) {
    family_.end_all(kStatusLost, "the exit status is lost: its service ended while the daemon was down");
  } else {
    family_.end_all(kStatusKilled, "its service ended first");
  }
  ultimatum_.reset();
  unprepared_.clear();
  unanswered_.clear();
  if (!container_->record.attempt.released) {
    auto opened = core_.jobs.cgroups_of(*container_).and_then(ChildCgroups::open);
    if (opened) cgroups_ = std::move(*opened);
  }
  settle();
  const auto left = cgroups_ ? cgroups_->list() : std::vector<uint32_t>();
  litter_.assign(left.begin(), left.end());
  sweep();
}

Result<uint32_t> Service::start(Launch launch, bool end_on_failure) {
  if (container_->state() != State::kRunning || container_->record.pause.by)
    return fail(Cause::kState, "the service is ", name_of(container_->state()), ", not RUNNING");
  if (!link_) return fail(Cause::kState, "the daemon cannot reach the service's socket");
  const uint32_t first = TRY(family_.add(std::move(launch), end_on_failure));
  // Nothing is launched that the next daemon would not know of.
  const auto saved = context(journal_.save(family_), "record the children");
  saved ? unprepared_.push_back(first)
        : family_.fail_launch(first, {kStatusBobbinFailed, saved.error().message});
  settle();
  return first;
}

Result<> Service::stop(const api::Selection& selection, bool force) {
  TRY(family_.stop(selection, force));
  settle();
  return {};
}

void Service::hear(const std::vector<api::Report>& reports) {
  Result<> heard;
  for (auto each = reports.begin(); heard && each != reports.end(); ++each) heard = hear_one(*each);
  if (finished_) return;
  settle();
  if (!heard) return condemn("it broke the protocol: " + heard.error().message);
  if (link_) link_->take_reports({.after = family_.reports(), .stored = journal_.reports()});
}

Result<> Service::hear_one(api::Report report) {
  const uint32_t child = report.child.value_or(UINT32_MAX);
  if (report.kind == ReportKind::kExited && family_.is_alive(child) && cgroups_ &&
      cgroups_->ran_out_of_memory(child, limits_of(child)))
    report.message = text("out of memory (limit ", format_size(limits_of(child).memory_bytes), ")");
  TRY(family_.hear(report));
  if (report.kind == ReportKind::kReady && container_->state() == State::kStarting) {
    ultimatum_.reset();
    core_.driver.tell(container_, event::Ready{});
  }
  std::string sentence;
  if (report.kind == ReportKind::kDiagnostic && !report.child &&
      add_diagnostic(sentence, report.message.value_or("")) &&
      container_->record.diagnostics.size() + 2 + sentence.size() <= kMaxDiagnosticsBytes)
    core_.driver.tell(container_, event::Diagnose{sentence});
  return {};
}

// A service that is ending hangs up too, and keeps its own exit status.
void Service::hear_broken(const Error& error) {
  if (error.number != EPIPE) return condemn("it broke the protocol: " + error.message);
  ultimatum_ = {clock_ + kHangUpPatience, error.message};
  settle();
}

void Service::condemn(const std::string& reason) {
  ultimatum_.reset();
  if (container_->state() == State::kKilling) return;
  core_.driver.tell(container_, event::Kill{{}, "the service was killed: " + reason, kStatusBobbinFailed});
}

// Stores the family's changes, and acts on them.
void Service::settle() {
  if (!unreadable_) (void)journal_.save(family_);
  order_kills(family_.take_doomed());
  const auto ended = family_.take_ended();
  const bool none_is_left = ended.size() > 1 && cgroups_ && cgroups_->are_all_empty();
  for (const uint32_t child : ended) {
    pursuits_.erase(child);
    if (!cgroups_ || finished_) continue;
    if (!none_is_left && family_.children().contains(child)) cgroups_->kill(child, limits_of(child));
    litter_.push_back(child);
  }
  if (!finished_)
    core_.standby.need(Standby::For::kService, container_.get(), ultimatum_ || !family_.alive().empty());
  // Cgroups are not made faster than they are removed.
  if (!unprepared_.empty() && !prepare_.pending())
    prepare_ = Timer(core_.loop, litter_.size() > kMaxLimitedChildren ? kTick : Duration::zero(),
                     [this] { prepare_launches(); });
  if (!litter_.empty() && !sweep_.pending()) sweep_ = Timer(core_.loop, kTick, [this] { sweep(); });
  if ((ultimatum_ || !unanswered_.empty() || !pursuits_.empty()) && !tick_.pending())
    tick_ = Timer(core_.loop, kTick, [this] { tick(); });
  core_.loop.post([container = container_] { wake_waiters(container); });
}

void Service::order_kills(const std::vector<uint32_t>& children) {
  std::array orders{api::KillChildContainer{{}, SIGTERM}, api::KillChildContainer{{}, SIGKILL}};
  for (const uint32_t child : children) {
    if (!family_.is_alive(child)) continue;
    const bool forced = family_.children().at(child).forced || core_.settings.kill_grace.count() == 0;
    const Duration due = clock_ + (forced ? kForcedGrace : core_.settings.kill_grace);
    Pursuit& pursuit = pursuits_.try_emplace(child, Pursuit{due}).first->second;
    if (!pursuit.overdue) pursuit.due = std::min(pursuit.due, due);
    orders.at(forced ? 1 : 0).children.push_back(child);
  }
  for (const auto& each : orders) {
    if (link_ && !each.children.empty()) link_->order("KillChildContainer", json::from(each));
  }
}

// A few cgroups for each turn of the loop, so that a large launch holds up no one else.
void Service::prepare_launches() {
  if (unprepared_.empty()) return;
  const auto found = family_.launches().find(unprepared_.front());
  if (found == family_.launches().end() || found->second.outcome || prepare(found->second)) {
    unprepared_.pop_front();
    prepared_ = 0;
  }
  settle();
}

// True when there is no more to do for it.
bool Service::prepare(const Launch& launch) {
  for (const uint32_t end = std::min(launch.count, prepared_ + kCgroupsPerTurn); cgroups_ && prepared_ < end;
       ++prepared_) {
    if (const auto made = cgroups_->make(launch.first + prepared_, launch.limits); !made) {
      family_.fail_launch(launch.first, {kStatusBobbinFailed, made.error().message});
      return true;
    }
  }
  if (prepared_ == launch.count) order_launch(launch);
  return prepared_ == launch.count;
}

void Service::order_launch(const Launch& launch) {
  if (!cgroups_ || !link_) return;
  const Record& record = container_->record;
  const api::LaunchChildContainer order{
      launch.first,
      launch.count,
      launch.group,
      launch.command,
      launch.environment,
      launch.work_dir.empty() ? record.work_dir : launch.work_dir,
      record.log_dir.empty() ? std::nullopt : std::optional(record.log_dir),
      cgroups_->directories(launch.limits, service_descriptor(*container_) + 1),
      launch.local};
  link_->order("LaunchChildContainer", json::from(order));
  unanswered_[launch.first] =
      clock_ + timeout_of(*container_) + kLaunchPatiencePerChild * family_.alive().size();
}

bool Service::is_frozen() const {
  return container_->state() == State::kPausing || container_->state() == State::kPaused;
}

void Service::tick() {
  if (!is_frozen()) clock_ += kTick;
  std::erase_if(unanswered_, [&](const auto& entry) {
    const auto& [first, due] = entry;
    if (clock_ >= due)
      family_.fail_launch(first, {kStatusBobbinFailed, "the service did not answer the launch in time"});
    return !family_.launches().contains(first) || family_.launches().at(first).outcome;
  });
  enforce_kills();
  if (ultimatum_ && clock_ >= ultimatum_->first) condemn(std::string(ultimatum_->second));
  settle();
}

// A frozen child can run no handler, so it gets no grace. One that is not in its cgroup is out of reach, but
// for killing the whole service.
void Service::enforce_kills() {
  api::KillChildContainer last_call{{}, SIGKILL};
  for (auto& [child, pursuit] : pursuits_) {
    if ((!pursuit.overdue && clock_ < pursuit.due && !is_frozen()) || !cgroups_ || !family_.is_alive(child))
      continue;
    if (!std::exchange(pursuit.overdue, true)) {
      pursuit.due = clock_ + kReportPatience;
      last_call.children.push_back(child);
    }
    if (cgroups_->kill(child, limits_of(child))) {
      pursuit.enforced = true;
    } else if (pursuit.enforced) {
      family_.end(child, kStatusKilled, "killed by the executor");
    } else if (clock_ >= pursuit.due) {
      ultimatum_ = {clock_,
                    text("it did not report the end of child ", child, ", which is not in its cgroup")};
    }
  }
  if (link_ && !last_call.children.empty()) link_->order("KillChildContainer", json::from(last_call));
}

// Removing a cgroup costs about as much as ending a process, so it waits until a large kill is over.
void Service::sweep() {
  bool busy = pursuits_.size() > kCgroupsPerTurn && litter_.size() < kMaxLiveChildren;
  for (size_t turn = busy ? 0 : std::min<size_t>(litter_.size(), kCgroupsPerTurn); turn > 0 && cgroups_;
       --turn) {
    if (!cgroups_->remove(litter_.front())) {
      litter_.push_back(litter_.front());
      busy = true;
    }
    litter_.pop_front();
  }
  if (!litter_.empty()) {
    sweep_ = Timer(core_.loop, busy ? kTick : Duration::zero(), [this] { sweep(); });
  } else if (finished_ && cgroups_) {
    cgroups_->close();
    cgroups_.reset();
  }
}

api::ChildrenReply Service::describe() const {
  api::ChildrenReply reply;
  for (const auto& [name, group] : family_.groups()) reply.groups.push_back(group);
  for (const auto& [first, launch] : family_.launches()) {
    api::Child common{.group = launch.group,
                      .command = join(launch.command, " ").substr(0, kShownCommandBytes),
                      .limits = shown(launch.limits)};
    if (!launch.container.empty()) common.container = launch.container;
    for (uint32_t id = first; id < first + launch.count; ++id) {
      api::Child& child = reply.children.emplace_back(common);
      const Child& known = family_.children().at(id);
      std::tie(child.id, child.state, child.exit_status, child.diagnostics) =
          std::tie(id, known.state, known.exit_status, known.diagnostics);
      if (!cgroups_ || !family_.is_alive(id)) continue;
      child.pid = cgroups_->first_process(id, launch.limits);
      child.cgroup = cgroups_->path(id, launch.limits);
    }
  }
  return reply;
}

}  // namespace bobbin::daemon
