#include "executor/daemon/moves/intake.h"

#include "executor/daemon/life/written_files.h"
#include "executor/daemon/moves/journal.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/versions.h"

namespace bobbin::daemon {
namespace {

using api::MoveMode;

// What is left of an earlier stay on this node, or of an attempt to come. Never the only copy of a job's
// files.
bool gives_way(const Container& existing) {
  const Progress& progress = existing.progress;
  const bool overruled = progress.move.kind == api::MoveKind::kIn && !progress.move.failure.empty();
  const bool has_left =
      !progress.left_by.empty() && progress.kept_dirs.empty() &&
      (progress.move.mode == MoveMode::kLive || progress.files_went_along || progress.starts == 0);
  return overruled || progress.removing || existing.step() == Step::kAbandoned || has_left ||
         (existing.is_complete() && (existing.spec.auto_remove || existing.spec.nodemanager));
}

// An ApplicationMaster that relocates what it did not make movable has asked for a restart.
bool restart_would_lose_work(const Arrival& arrival) {
  const api::Spec& spec = arrival.launch_context.spec;
  return arrival.launch_context.starts > 0 && !arrival.wish.origin.keep_origin &&
         (!spec.nodemanager || spec.isolation == Isolation::kMovable);
}

}  // namespace

void Intake::take_in(const ArrivalPtr& arrival, const Done& done) {
  const api::Origin& origin = arrival->wish.origin;
  const Container* launch = arrival->wish.launch.get();
  if (launch != nullptr && launch->spec.user != arrival->launch_context.spec.user)
    return done(fail(Cause::kDenied, "the origin is another user's"));
  parts_.helper.ask(
      op::CheckUser{arrival->launch_context.spec.user}, {}, [=, this](const Result<Reply>& user) {
        if (!arrival->taken_in) return;
        if (!user) return done(Failure(user.error()));
        const auto uid = static_cast<uint32_t>(user->value);
        const std::string obstacle = origin.keep_origin
                                         ? "the origin is to be kept"
                                         : obstacle_to_restore(arrival->launch_context, uid, launch);
        if (origin.mode == MoveMode::kRestart) return choose_mode(arrival, uid, "that was asked for", done);
        if (!obstacle.empty()) return choose_mode(arrival, uid, obstacle, done);
        parts_.helper.ask(op::CheckCriu{}, {}, [=, this](const Result<Reply>& criu) {
          if (arrival->taken_in) choose_mode(arrival, uid, criu ? "" : criu.error().message, done);
        });
      });
}

void Intake::choose_mode(const ArrivalPtr& arrival, uint32_t uid, const std::string& obstacle,
                         const Done& done) {
  const MoveMode mode = arrival->wish.origin.mode;
  if (!obstacle.empty() && arrival->is_from_file()) return done(fail(Cause::kState, obstacle));
  if (!obstacle.empty() &&
      (mode == MoveMode::kLive || (mode == MoveMode::kAuto && restart_would_lose_work(*arrival))))
    return done(fail(Cause::kState, "it cannot move live, because ", obstacle,
                     "; the mode restart (--mode restart) starts it afresh"));
  const auto made = make(*arrival, uid, obstacle);
  made ? make_way(arrival, *made, done) : done(Failure(made.error()));
}

Result<ContainerPtr> Intake::make(const Arrival& arrival, uint32_t uid, const std::string& obstacle) const {
  const auto& [origin, token, launch, file] = arrival.wish;
  const LaunchContext& launch_context = arrival.launch_context;
  const bool live = obstacle.empty();
  ContainerPtr container = launch;
  if (!launch) {
    api::Spec spec = launch_context.spec;
    if (!origin.id.empty()) spec.id = origin.id;
    // The marks that made it a Docker container may be on its resources.
    for (const Resource& each : launch_context.resources) {
      if (each.initial && spec.isolation == Isolation::kDocker)
        spec.resources.push_back({each.name, each.url});
    }
    container = TRY(admit(std::move(spec), 0, parts_.settings));
    container->progress.arrival = parts_.registry.next_number();
    TRY(carry_resources(launch_context, live, managers_.cache, container->progress));
    if (container->lacks_resources()) container->progress.state = State::kLocalizing;
  }
  Progress& progress = container->progress;
  progress.uid = uid;
  progress.starts = live ? launch_context.starts : 0;
  if (live) progress.view = launch_context.view;
  progress.move = {arrival.is_from_file() ? api::MoveKind::kRestore : api::MoveKind::kIn,
                   live ? MoveMode::kLive : MoveMode::kRestart, api::MovePhase::kWaiting, origin.from,
                   obstacle};
  progress.move_token = token;
  progress.transit = Transit{arrival.name,
                             Step::kWaiting,
                             arrival.deadline_ms,
                             false,
                             launch_context.spec.id.value_or(""),
                             launch_context.arrival,
                             origin.keep_origin};
  progress.transit->carries_files = !live && !launch && launch_context.offers_files;
  for (const Resource& each : launch_context.resources) {
    if (progress.transit->carries_files && each.role == Role::kLinked)
      progress.transit->old_links.push_back({each.name, each.seen_at.empty() ? each.path : each.seen_at});
  }
  return container;
}

void Intake::make_way(const ArrivalPtr& arrival, const ContainerPtr& made, const Done& done) {
  if (!arrival->taken_in) return;
  // The node may have been drained while this waited.
  if (const auto open = arrival->wish.launch || arrival->is_from_file() ? Result<>() : check_open(); !open)
    return done(open);
  const ContainerPtr existing = parts_.registry.find(made->id);
  const bool its_own = existing && existing->progress.checkpoint &&
                       existing->progress.checkpoint->name == arrival->name && !existing->progress.removing;
  if (!existing || its_own) {
    const auto added = managers_.scheduler.has_room_for(*made).and_then([&](bool /*at_once*/) {
      return its_own ? revive(existing, *arrival, *made) : parts_.registry.add(made);
    });
    if (added) arrival->container = its_own ? existing : made;
    done(added);
    if (added) hand_to_managers(arrival->container);
    return;
  }
  if (!gives_way(*existing) || existing->state() == State::kCheckpointed) {
    return done(fail(Cause::kState, "a container with the id ", made->id, " already exists here and is ",
                     name_of(existing->state()),
                     existing->is_stopped() ? text(": remove it with `bobbin rm ", made->id, "`") : ""));
  }
  if (const auto tmp = existing->progress.left_by.empty() || existing->progress.removing
                           ? std::nullopt
                           : tmp_with_results(*existing)) {
    return done(fail(Cause::kState, *tmp,
                     " holds files from its last stay here: save what you need, and run `bobbin rm ",
                     made->id, "`"));
  }
  (void)managers_.removal.remove(existing);
  arrival->retry =
      Timer(parts_.loop, std::chrono::milliseconds(20), [=, this] { make_way(arrival, made, done); });
}

// It keeps its record, its directories and its limits, and goes back to the command and resources of the
// checkpoint.
Result<> Intake::revive(const ContainerPtr& existing, const Arrival& arrival, const Container& made) {
  if (!existing->is_stopped() || existing->progress.transit)
    return fail(Cause::kState, "the container is ", name_of(existing->state()),
                ": one copy must end before another is restored");
  Progress next = existing->progress;
  if (next.checkpoint->left_running || existing->is_complete()) {
    TRY(carry_resources(arrival.launch_context, true, managers_.cache, next));
    next.command = arrival.launch_context.spec.command;
    next.former_command.reset();
  }
  next.state = State::kQueued;
  next.exit_status = kStatusUnknown;
  next.started_ms = next.finished_ms = next.kill_ordered_ms = next.kill_at_ms = next.pid = next.monitor_pid =
      0;
  next.kill_status.reset();
  next.diagnostics.clear();
  next.left_by.clear();
  std::tie(next.move, next.move_token, next.transit) =
      std::tie(made.progress.move, made.progress.move_token, made.progress.transit);
  TRY(parts_.registry.request(existing, Trigger::kRestore,
                              [&](Progress& progress) { progress = std::move(next); }));
  if (existing->lacks_resources()) parts_.registry.record(existing, Trigger::kLocalize);
  return {};
}

void Intake::hand_to_managers(const ContainerPtr& container) {
  managers_.localization.take_up(container);
  managers_.preparation.take_up(container);
  managers_.scheduler.reconsider(container);
}

}  // namespace bobbin::daemon
