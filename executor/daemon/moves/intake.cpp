#include "executor/daemon/moves/intake.h"

#include "executor/daemon/life/written_files.h"
#include "executor/daemon/moves/borrowed_cgroups.h"
#include "executor/daemon/moves/journal.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/versions.h"

namespace bobbin::daemon {
namespace {

using api::MoveMode;

// What is left of an earlier stay on this node, or of an attempt to come. Never the only copy of a job's
// files.
bool gives_way(const Container& existing) {
  const Record& record = existing.record;
  const bool overruled =
      record.moves->report.kind == api::MoveKind::kIn && !record.moves->report.failure.empty();
  const bool has_left =
      !record.moves->left_by.empty() && record.moves->kept_dirs.empty() &&
      (record.moves->report.mode == MoveMode::kLive || record.moves->files_went_along || record.starts == 0);
  return overruled || record.removing || existing.record.move_step() == Step::kAbandoned || has_left ||
         (existing.is_complete() && (existing.removes_itself() || existing.spec.nodemanager));
}

// An ApplicationMaster that relocates what it did not make movable has asked for a restart.
bool restart_would_lose_work(const Arrival& arrival) {
  const api::Spec& spec = arrival.launch_context.spec;
  return arrival.launch_context.starts > 0 && !arrival.wish.origin.keep_origin &&
         (!spec.nodemanager || spec.isolation == Isolation::kMovable);
}

}  // namespace

Result<Wish> wish_to_restore(const Container& container, const api::RestoreParameters& asked) {
  const auto& saved = container.record.moves->checkpoint;
  if (!saved) return fail(Cause::kState, "it has no checkpoint: `bobbin checkpoint` makes one");
  TRY(remake_borrowed_cgroups(container));
  Wish wish{{container.id.str(), "", MoveMode::kLive, asked.deadline_ms}, asked.token};
  wish.file.push_back(TRY(open_path(checkpoint_file(saved->name), O_RDONLY)));
  return wish;
}

void Intake::take_in(const ArrivalPtr& arrival, const Done& done) {
  const api::Origin& origin = arrival->wish.origin;
  const Container* launch = arrival->wish.launch.get();
  if (launch != nullptr && launch->spec.user != arrival->launch_context.spec.user)
    return done(fail(Cause::kDenied, "the origin is another user's"));
  core_.helper.ask(
      op::CheckUser{arrival->launch_context.spec.user}, {}, [=, this](const Result<Reply>& user) {
        if (!arrival->taken_in) return;
        if (!user) return done(Failure(user.error()));
        const auto uid = static_cast<uint32_t>(user->value);
        const std::string obstacle = origin.keep_origin
                                         ? "the origin is to be kept"
                                         : obstacle_to_restore(arrival->launch_context, uid, launch);
        if (origin.mode == MoveMode::kRestart) return choose_mode(arrival, uid, "that was asked for", done);
        if (!obstacle.empty()) return choose_mode(arrival, uid, obstacle, done);
        core_.helper.ask(op::CheckCriu{}, {}, [=, this](const Result<Reply>& criu) {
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
      if (spec.isolation == Isolation::kDocker &&
          (each.role == Role::kLinked || (each.initial && each.is_pending())))
        spec.resources.push_back({each.name, each.url});
    }
    // A NodeManager's comes back only as itself, and has no more use for the streams that it started with.
    const size_t attachments = spec.nodemanager ? api::kFirstFile + spec.nodemanager->files.size() : 0;
    container = TRY(admit(std::move(spec), attachments, core_.settings));
    Record& made = container->draft();
    made.arrival = core_.registry.next_number();
    TRY(carry_resources(launch_context, live, managers_.cache, made.cache_dir, made.resources.edit()));
    if (made.lacks_resources()) made.state = State::kLocalizing;
  }
  Record& record = container->draft();
  MovePart& moves = record.moves.edit();
  record.uid = uid;
  record.starts = live ? launch_context.starts : 0;
  if (live) std::tie(moves.view, moves.earlier) = std::tie(launch_context.view, launch_context.usage);
  moves.report = {arrival.is_from_file() ? api::MoveKind::kRestore : api::MoveKind::kIn,
                  live ? MoveMode::kLive : MoveMode::kRestart, api::MovePhase::kWaiting, origin.from,
                  obstacle};
  moves.token = token;
  moves.transit = Transit{arrival.name,
                          Step::kWaiting,
                          arrival.deadline_ms,
                          false,
                          launch_context.spec.id.value_or(""),
                          launch_context.arrival,
                          origin.keep_origin};
  moves.transit->carries_files = !live && !launch && launch_context.offers_files;
  for (const Resource& each : launch_context.resources) {
    if (moves.transit->carries_files && each.role == Role::kLinked)
      moves.transit->old_links.push_back({each.name, each.seen_at.empty() ? each.path : each.seen_at});
  }
  return container;
}

void Intake::make_way(const ArrivalPtr& arrival, const ContainerPtr& made, const Done& done) {
  if (!arrival->taken_in) return;
  // The node may have been drained while this waited.
  if (const auto open = arrival->wish.launch || arrival->is_from_file() ? Result<>() : check_open(); !open)
    return done(open);
  const ContainerPtr existing = core_.registry.find(made->id);
  const bool its_own = existing && existing->record.moves->checkpoint &&
                       existing->record.moves->checkpoint->name == arrival->name &&
                       !existing->record.removing;
  if (made->spec.nodemanager && !arrival->wish.launch && !its_own)
    return done(fail(Cause::kState, "only its NodeManager can start this container"));
  if (!existing || its_own) {
    const auto added = managers_.scheduler.has_room_for(*made).and_then([&](bool /*at_once*/) {
      return its_own ? revive(existing, *arrival, *made) : core_.driver.add(made);
    });
    if (added) arrival->container = its_own ? existing : made;
    done(added);
    if (added) hand_to_managers(arrival->container);
    return;
  }
  if (!gives_way(*existing) || existing->state() == State::kCheckpointed) {
    return done(
        fail(Cause::kState, "a container with the id ", made->id, " already exists here and is ",
             name_of(existing->state()),
             existing->record.is_stopped() ? text(": remove it with `bobbin rm ", made->id, "`") : ""));
  }
  if (const auto tmp = existing->record.moves->left_by.empty() || existing->record.removing
                           ? std::nullopt
                           : tmp_with_results(*existing)) {
    return done(fail(Cause::kState, *tmp,
                     " holds files from its last stay here: save what you need, and run `bobbin rm ",
                     made->id, "`"));
  }
  (void)managers_.removal.remove(existing);
  arrival->retry =
      Timer(core_.loop, std::chrono::milliseconds(20), [=, this] { make_way(arrival, made, done); });
}

// A job that went on after its checkpoint goes back to the command and resources of that. Those that a reboot
// has cost the cache are fetched again, and seen at their old paths.
Result<> Intake::revive(const ContainerPtr& existing, const Arrival& arrival, const Container& made) {
  if (!existing->record.is_stopped() || existing->record.moves->transit)
    return fail(Cause::kState, "the container is ", name_of(existing->state()),
                ": one copy must end before another is restored");
  const Record& record = existing->record;
  event::Revive revive{*record.moves, {}, arrival.launch_context.spec.command};
  const bool lacks_one = std::ranges::any_of(record.resources->list, [&](const Resource& each) {
    return each.role == Role::kLinked && !managers_.cache.holds(each.path);
  });
  if (revive.moves.checkpoint->left_running || existing->is_complete() || lacks_one) {
    TRY(carry_resources(arrival.launch_context, true, managers_.cache, record.cache_dir,
                        revive.resources.emplace(*record.resources)));
  }
  revive.moves.left_by.clear();
  revive.moves.report = made.record.moves->report;
  revive.moves.earlier = made.record.moves->earlier;
  revive.moves.token = made.record.moves->token;
  revive.moves.transit = made.record.moves->transit;
  TRY(core_.driver.request(existing, revive));
  if (record.lacks_resources()) core_.driver.tell(existing, event::Localize{});
  return {};
}

void Intake::hand_to_managers(const ContainerPtr& container) {
  managers_.localization.take_up(container);
  managers_.scheduler.reconsider(container);
}

}  // namespace bobbin::daemon
