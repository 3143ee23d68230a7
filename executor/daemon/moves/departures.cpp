#include "executor/daemon/moves/departures.h"

#include <sys/statvfs.h>

#include "cgroups/swap.h"
#include "cgroups/usage.h"
#include "common/clock.h"
#include "common/paths.h"
#include "executor/daemon/moves/borrowed_cgroups.h"
#include "executor/daemon/moves/launch_context.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

using api::MoveKind;
using api::MovePhase;
using mover::Verb;
using std::chrono::milliseconds;

constexpr milliseconds kDiscardAgain{500};
constexpr milliseconds kTimeToStart{20'000};

bool is_checkpoint(const Container& container) {
  return container.record.moves->report.kind == MoveKind::kCheckpoint;
}

bool is_at_rest(const Container& container) {
  return !container.record.moves->transit && container.state() != State::kResuming &&
         container.state() != State::kPausing && container.state() != State::kKilling;
}

// CRIU reads all of a job back from swap, and the kernel would kill it to make room.
Result<> check_can_be_read(const Usage& usage) {
  const auto swapped = static_cast<int64_t>(usage.swap_bytes);
  if (swapped == 0 || cgroups::read_spare_memory(swapped) >= swapped) return {};
  return fail(Cause::kState, format_size(swapped),
              " of it are in swap, and the node has too little memory to read them back: try again later");
}

// CRIU writes the job's memory out as it is, before any of it is compressed.
Result<> check_disk(const Jobs& jobs, const Container& container) {
  const uint64_t needed = jobs.cgroups_of(container).map(cgroups::read_memory_without_cache).value_or(0) +
                          jobs.usage_of(container).swap_bytes;
  struct statvfs disk {};
  if (statvfs(paths::daemon_directory().c_str(), &disk) < 0 || disk.f_bavail * disk.f_frsize >= needed)
    return {};
  return fail(Cause::kState, "its memory needs ", format_size(needed), " on the disk of ",
              paths::kStateDirectory, ", which has ", format_size(disk.f_bavail * disk.f_frsize), " free");
}

Result<> check_checkpoint(const Container& container, const api::CheckpointParameters& asked, bool exported) {
  if (container.spec.nodemanager && (exported || asked.leave_running))
    return fail(Cause::kState, "a NodeManager owns this container, so there can be no copy of it");
  if ((asked.for_shutdown || asked.only_check) &&
      (exported || asked.leave_running || asked.for_shutdown == asked.only_check))
    return fail(Cause::kInvalid, "a check, or a checkpoint for a shutdown, takes no other option");
  return {};
}

}  // namespace

void Departures::follow(const ContainerPtr& container) {
  if (departures_.contains(container)) core_.loop.post([this, container] { advance(container); });
}

// A job that was handed over may have been thawed by a CRIU that was killed.
void Departures::recover(const ContainerPtr& container) {
  const auto step = container->record.move_step();
  if (!step || is_at_target(*step)) return;
  attend(std::make_shared<Departure>(Departure{container, container->record.moves->transit->name}));
  if (after_restart(*step) != *step) (void)give_up(container, "the origin's daemon was restarted");
  if (step == Step::kHandedOver && is_checkpoint(*container))
    (void)decide(container, Event::kAborted, "the daemon was restarted");
  if (container->record.move_step() == Step::kHandedOver)
    (void)core_.driver.request(container, event::HoldStill{});
}

// To a claimant, another application's container is one that does not exist.
Result<ContainerPtr> Departures::find_offered(const mover::Pull& pull) const {
  ContainerPtr container = core_.registry.find(TRY(ContainerId::parse(pull.id)));
  const bool foreign = container && pull.claimant &&
                       (pull.claimant->user != container->spec.user || pull.claimant->application.empty() ||
                        pull.claimant->application != container->yarn_application());
  if (!container || container->record.removing || foreign)
    return fail(Cause::kNoSuchContainer, "it has no container ", pull.id,
                pull.claimant ? " of this user's application" : "");
  if (container->spec.nodemanager && !pull.claimant)
    return fail(Cause::kDenied, "a NodeManager owns ", pull.id,
                ", so only its ApplicationMaster can move it");
  if (container->is_service() || container->spec.child_of)
    return fail(Cause::kState, pull.id, " is a service or its child, and children cannot follow a move");
  if (container->terms.is_foreground)
    return fail(Cause::kState, pull.id,
                " runs in the foreground, on its client's streams: only `run -d` can move");
  if (container->state() == State::kCheckpointed)
    return fail(Cause::kState, pull.id, " is CHECKPOINTED: restore it first");
  if (container->is_complete() || container->state() == State::kKilling)
    return fail(Cause::kState, pull.id, " is ", name_of(container->state()));
  if (container->record.moves->transit)
    return fail(Cause::kState, "another move of ", pull.id, " is not over yet");
  return container;
}

Result<> Departures::offer(const MoverPtr& mover, const std::string& host, const mover::Pull& pull,
                           const Mover::Answer& answer) {
  TRY(ContainerId::parse(pull.name));
  const auto departure = std::make_shared<Departure>(Departure{TRY(find_offered(pull)), pull.name, mover});
  departure->report = {MoveKind::kOut, api::MoveMode::kLive, MovePhase::kCopying, host};
  departure->deadline_ms = now_ms() + pull.deadline_ms;
  if (pull.break_connections) departure->outside = op::Outside::kBreak;
  mover->listen(
      [this, departure](Verb verb, const json::Value& asked, const Mover::Answer& reply) {
        if (const auto taken = take(departure, verb, asked, reply); !taken) reply(Failure(taken.error()));
      },
      [this, departure](const Result<json::Value>& result) {
        departure->slot.reset();
        if (departure->container->record.is_in_transit(departure->name)) {
          (void)give_up(departure->container, result ? "the other node hung up" : result.error().message);
          advance(departure->container);
        }
      });
  // The target tries it without another word, and would then be running a second copy.
  if (departure->container->record.is_waiting()) {
    core_.driver.tell(departure->container, event::Hold{host + " to say whether it runs there",
                                                        core_.settings.trial + kTimeToStart, true});
  }
  LaunchContext launch_context = launch_context_of(*departure->container);
  departure->launch_context = json::print(json::from(launch_context));
  launch_context.obstacle = obstacle_to_dump(*departure->container);
  if (!pull.live || !launch_context.obstacle.empty()) {
    answer(json::from(launch_context));
    return {};
  }
  core_.helper.ask(
      op::CheckCriu{}, {}, [departure, launch_context, answer](const Result<Reply>& criu) mutable {
        departure->precopy = criu && criu->value == 1;
        if (!criu) launch_context.obstacle = "at the origin, " + criu.error().message;
        if (criu && !departure->precopy)
          departure->report.reason =
              "the origin's kernel does not track dirty pages, so the job was stopped and copied";
        answer(json::from(launch_context));
      });
  return {};
}

Result<> Departures::checkpoint(const ContainerPtr& container, const api::CheckpointParameters& asked,
                                std::vector<Fd> exported, api::SavedFor reason) {
  TRY(check_checkpoint(*container, asked, !exported.empty()));
  if (container->is_movable()) TRY(check_disk(core_.jobs, *container));
  const auto departure = std::make_shared<Departure>(Departure{container, new_transit_name()});
  departure->report = {MoveKind::kCheckpoint, api::MoveMode::kLive, MovePhase::kCopying};
  departure->deadline_ms = now_ms() + asked.deadline_ms.value_or(api::kDefaultDeadlineMs);
  departure->leave_running = asked.leave_running;
  departure->outside = asked.leave_running ? op::Outside::kLeave : op::Outside::kKeep;
  departure->reason = reason;
  LaunchContext launch_context = launch_context_of(*container);
  launch_context.usage = core_.jobs.usage_of(*container);
  mover::Order order{.purpose = mover::Purpose::kSave,
                     .context = {asked.leave_running || !exported.empty(), json::from(launch_context)}};
  order.job = TRY(begin(departure, asked.token));
  order.job.only_check = asked.only_check;
  order.job.flushes = asked.for_shutdown;
  mkdir(checkpoints_directory().c_str(), 0700);
  auto file = open_path(checkpoint_file(departure->name), O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!file) return give_up(container, file.error().message);
  exported.insert(exported.begin(), std::move(*file));
  departure->mover = Mover::start(core_, std::move(order), exported);
  departure->mover->listen(
      [this, departure](Verb verb, const json::Value& question, const Mover::Answer& reply) {
        if (const auto taken = take(departure, verb, question, reply); !taken) reply(Failure(taken.error()));
      },
      [this, container, only_check = asked.only_check](const Result<json::Value>& result) {
        if (!result || only_check) (void)give_up(container, result ? "" : result.error().message);
        advance(container);
      });
  return {};
}

Result<> Departures::take(const DeparturePtr& departure, Verb verb, const json::Value& asked,
                          const Mover::Answer& answer) {
  const ContainerPtr& container = departure->container;
  if (verb == Verb::kBegin) {
    if (!asked.is_null() && TRY(json::to<mover::Ready>(asked)).files_only)
      departure->report = {MoveKind::kOut, api::MoveMode::kRestart, MovePhase::kCopying,
                           departure->report.peer};
    departure->slot =
        slots_.take([this, departure, answer] { answer(begin(departure, "").map(json::from<mover::Job>)); });
    return {};
  }
  if (!container->record.is_in_transit(departure->name) || container->state() != State::kRelocating)
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  if (verb == Verb::kFreeze) return freeze(departure, answer);
  if (verb == Verb::kHandOver)
    return hand_over(*departure).map([&](const auto& go) { answer(json::from(go)); });
  const auto tally = TRY(json::to<mover::Tally>(asked));
  api::Move& report = core_.driver.edit<MovePart>(container).report;
  std::tie(report.rounds, report.bytes) = tally.fields();
  wake_waiters(container);
  return {};
}

// The first time that the container is touched. A paused job dirties nothing, so it needs only one round.
Result<mover::Job> Departures::begin(const DeparturePtr& departure, const std::string& token) {
  const ContainerPtr& container = departure->container;
  const bool files_only = departure->report.mode == api::MoveMode::kRestart;
  if (const std::string obstacle = files_only ? obstacle_to_freeze(*container) : obstacle_to_dump(*container);
      !obstacle.empty())
    return fail(Cause::kState, obstacle);
  if (!files_only) TRY(check_can_be_read(core_.jobs.usage_of(*container)));
  if (container->record.moves->transit) return fail(Cause::kState, "its last move is not over yet");
  if (!departure->launch_context.empty() &&
      departure->launch_context != json::print(json::from(launch_context_of(*container))))
    return fail(Cause::kState, "the container was changed while the move waited");
  const bool paused = container->state() == State::kPaused;
  MovePart moves = *container->record.moves;
  moves.transit = Transit{departure->name, Step::kCopying, departure->deadline_ms, paused};
  moves.transit->saved_for = departure->reason;
  moves.report = departure->report;
  moves.token = token;
  TRY(core_.driver.request(container, event::Depart{std::move(moves)}));
  attend(departure);
  departure->deadline = Timer(core_.loop, milliseconds(departure->deadline_ms - now_ms()),
                              [this, container] { (void)give_up(container, "the deadline has passed"); });
  const Record& record = container->record;
  return mover::Job{container->id.str(),
                    container->spec.user,
                    departure->name,
                    departure->precopy && !paused && !files_only,
                    {},
                    {.roots = {record.work_dir, record.log_dir}},
                    files_only,
                    departure->outside};
}

void Departures::attend(const DeparturePtr& departure) {
  const ContainerPtr& container = departure->container;
  departures_[container] = departure;
  core_.standby.need(Standby::For::kMove, container.get(), true);
  follow(container);
}

Result<> Departures::freeze(const DeparturePtr& departure, const Mover::Answer& answer) {
  const ContainerPtr& container = departure->container;
  TRY(take_step(core_, container, Event::kFreeze,
                [](MovePart& moves) { moves.report.phase = MovePhase::kFrozen; }));
  departure->frozen_ms = now_ms();
  departure->frozen = answer;
  return core_.driver.request(container, event::HoldStill{});
}

// A file's word comes at once: it has the job, or only a copy of it.
Result<mover::Go> Departures::hand_over(const Departure& departure) {
  const ContainerPtr& container = departure.container;
  const bool local = is_checkpoint(*container);
  const uint64_t frozen_ms = now_ms() - departure.frozen_ms;
  const Usage usage = core_.jobs.usage_of(*container);
  if (container->record.pause.by && container->record.scheduling->was_damaged(usage))
    return fail(kKilledWhilePaused);
  TRY(take_step(core_, container, Event::kHandOver, [&](MovePart& moves) {
    moves.report.downtime_ms = frozen_ms;
    if (!local) moves.report.phase = MovePhase::kUnsettled;
    if (local)
      moves.checkpoint = Checkpoint{departure.name, departure.leave_running, departure.reason,
                                    read_borrowed_cgroups(*container)};
  }));
  if (local) TRY(decide(container, departure.leave_running ? Event::kAborted : Event::kCommitted, ""));
  return mover::Go{container->record.pause.by.has_value(), frozen_ms, container->record.moves->report.reason,
                   usage};
}

Result<> Departures::decide(const ContainerPtr& container, Event event, const std::string& failure) {
  return take_step(core_, container, event, [&](MovePart& moves) {
    moves.report.failure = failure;
    if (event != Event::kCommitted || is_checkpoint(*container)) return;
    moves.left_by = moves.transit->name;
    moves.files_went_along = true;
  });
}

Result<> Departures::give_up(const ContainerPtr& container, const std::string& why) {
  if (container->record.move_step() != Step::kHandedOver || is_checkpoint(*container))
    return decide(container,
                  container->record.move_step() == Step::kHandedOver ? Event::kAborted : Event::kGiveUp, why);
  return fail(Cause::kState, "it has been handed over to ", container->record.moves->report.peer,
              ": cancel the move there, or decide it with `bobbin settle`");
}

Result<> Departures::settle(const ContainerPtr& container, bool moved) {
  if (container->record.move_step() != Step::kHandedOver)
    return fail(Cause::kState, "no move of it waits for a decision");
  return decide(container, moved ? Event::kCommitted : Event::kAborted,
                moved ? "" : "an operator decided that it stays");
}

Result<> Departures::hear(const std::string& host, const mover::Outcome& outcome,
                          const Mover::Answer& answer) {
  const ContainerPtr container = core_.registry.find(TRY(ContainerId::parse(outcome.id)));
  if (!container || container->record.arrival != outcome.arrival) {
    answer(json::from(mover::Receipt{}));
    return {};
  }
  const bool ours = container->record.is_in_transit(outcome.name);
  const std::string own_failure =
      container->record.moves->name() == outcome.name ? container->record.moves->report.failure : "";
  const mover::Receipt receipt{take_outcome(container, host, outcome), own_failure};
  if (ours && container->record.move_step() == Step::kHandedOver)
    return fail("it cannot store the outcome: see ", paths::daemon_log());
  const bool acts = ours || container->record.moves->left_by == outcome.name;
  wait_on(container, [container, receipt, answer, acts] {
    const bool over =
        !acts || container->effort.trouble ||
        (is_at_rest(*container) && (!container->is_complete() || container->record.attempt.released));
    if (over) answer(json::from(receipt));
    return over;
  });
  return {};
}

// Returns why the target's copy must end, if it must. Of a restart without files the origin knows nothing
// until it commits, and then gives up only a job that has no work, or whose ApplicationMaster asked.
std::string Departures::take_outcome(const ContainerPtr& container, const std::string& host,
                                     const mover::Outcome& outcome) {
  const Record& record = container->record;
  MovePart& moves = core_.driver.edit<MovePart>(container);
  api::Move report = outcome.report;
  std::tie(report.kind, report.peer, report.phase) = std::tuple(MoveKind::kOut, host, MovePhase::kUnsettled);
  if (container->record.is_in_transit(outcome.name)) {
    const std::string failure = outcome.committed || report.failure.empty()
                                    ? ""
                                    : "the target says: " + printable(report.failure.substr(0, 2000));
    if (decide(container, outcome.committed ? Event::kCommitted : Event::kAborted, failure) &&
        outcome.committed)
      std::tie(moves.report.downtime_ms, moves.report.restore_ms) =
          std::tie(report.downtime_ms, report.restore_ms);
  } else if (outcome.committed && report.mode == api::MoveMode::kRestart && record.moves->left_by.empty() &&
             !record.moves->transit && !container->is_complete() && container->state() != State::kKilling &&
             (record.starts == 0 || container->spec.nodemanager)) {
    moves.transit = Transit{outcome.name, Step::kLeaving};
    moves.report = report;
    moves.left_by = outcome.name;
    core_.driver.save(container);
    core_.store.sync();  // or a power cut would put it back in the queue
    attend(std::make_shared<Departure>(Departure{container, outcome.name}));
  }
  if (!outcome.committed || record.moves->left_by == outcome.name) return "";
  if (!record.moves->left_by.empty()) return "the container has moved to " + record.moves->report.peer;
  return text("the origin's copy was not given up, and is ", name_of(container->state()));
}

// An origin that lost the job by itself after the hand-over, as in a reboot, has nothing against the other
// copy.
void Departures::advance(const ContainerPtr& container) {
  const auto found = departures_.find(container);
  if (found == departures_.end()) return;
  const DeparturePtr departure = found->second;
  const Record& record = container->record;
  if (const auto& still = container->effort.held_still; still && departure->frozen)
    std::exchange(departure->frozen, {})(still->map([] { return json::Value(); }));
  const bool ended = container->state() != State::kRelocating;
  if (container->record.move_step() == Step::kHandedOver && ended) {
    const bool killed = record.stop.ordered_ms != 0;
    (void)decide(container, killed ? Event::kAborted : Event::kCommitted,
                 killed ? "the container was killed" : "");
  }
  if (ended || (record.pause.by && !record.moves->transit->was_paused))
    (void)decide(container, Event::kGiveUp,
                 ended ? "the container ended first" : "the container had to be paused");
  if (departure->reason == api::SavedFor::kPreemption && !record.pause.by)
    (void)decide(container, Event::kGiveUp, "it was resumed");
  if (container->record.move_step() == Step::kHandedOver && !is_checkpoint(*container)) {
    container->unsettled =
        text(record.moves->report.peer,
             " to say whether it runs there; it stays frozen until then, or until `bobbin settle ",
             container->id, " --stay|--moved`");
  }
  if (container->record.move_step() != Step::kHandedOver) container->unsettled.reset();
  if (container->record.move_step() == Step::kLeaving) leave(departure);
  if (container->record.move_step() == Step::kLeaving || container->record.move_step() == Step::kReturning)
    wind_up(departure);
}

void Departures::leave(const DeparturePtr& departure) {
  const ContainerPtr& container = departure->container;
  if (container->record.moves->report.mode != api::MoveMode::kLive) return end_copy(container);
  if (container->state() != State::kRelocating || std::exchange(departure->silencing, true)) return;
  core_.helper.perform(op::SilenceSockets{container->id}, [this, container](const Result<>& done) {
    if (!done && container->state() == State::kRelocating) log_about(container->id, done.error().message);
    end_copy(container);
  });
}

// A NodeManager would take any other status for a failure.
void Departures::end_copy(const ContainerPtr& container) {
  const api::Move& move = container->record.moves->report;
  if (container->state() == State::kKilling || container->state() == State::kCheckpointed) return;
  // What a copy wrote in its handler would be in no other place.
  const bool gentle = !container->record.moves->files_went_along && !is_checkpoint(*container);
  core_.driver.tell(
      container, event::Kill{gentle ? core_.settings.kill_grace : milliseconds(0),
                             is_checkpoint(*container) ? "" : "moved to " + move.peer,
                             container->spec.nodemanager && !is_checkpoint(*container) ? 0 : kStatusMoved});
}

// DiscardImages returns only when no CRIU is at work on the container, which could undo a thaw.
void Departures::wind_up(const DeparturePtr& departure) {
  const ContainerPtr& container = departure->container;
  departure->deadline = {};
  if (departure->mover && !departure->mover->has_ended()) return departure->mover->stop();
  const bool gone = container->record.is_stopped() && container->record.attempt.released;
  if ((container->record.move_step() == Step::kLeaving && !gone) ||
      std::exchange(departure->discarding, true))
    return;
  core_.helper.perform(op::DiscardImages{container->id, container->state() == State::kCheckpointed},
                       [this, departure](const Result<>& discarded) {
                         if (discarded || failed_with(discarded, ENOPKG)) return finish(departure->container);
                         departure->container->effort.waiting_for =
                             "the node to be mended: " + discarded.error().message;
                         run_after(core_.loop, kDiscardAgain, [this, departure] {
                           departure->discarding = false;
                           advance(departure->container);
                         });
                       });
}

void Departures::finish(const ContainerPtr& container) {
  departures_.erase(container);
  core_.standby.need(Standby::For::kMove, container.get(), false);
  MovePart moves = *container->record.moves;
  moves.report.phase = moves.report.failure.empty() ? MovePhase::kDone : MovePhase::kFailed;
  moves.former = std::exchange(moves.transit, std::nullopt).value_or(Transit{}).name;
  core_.driver.tell(container, event::Stay{std::move(moves)});
  if (container->state() == State::kCheckpointed) core_.store.sync();
  if (is_checkpoint(*container) && container->stored) sweep_checkpoints(core_.registry);
}

}  // namespace bobbin::daemon
