#include "executor/daemon/moves/departures.h"

#include "cgroups/swap.h"
#include "cgroups/usage.h"
#include "common/clock.h"
#include "common/paths.h"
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
  return container.progress.move.kind == MoveKind::kCheckpoint;
}

bool is_at_rest(const Container& container) {
  return !container.progress.transit && container.state() != State::kResuming &&
         container.state() != State::kPausing && container.state() != State::kKilling;
}

// CRIU reads all of a job back from swap, and the kernel would kill it to make room.
Result<> check_can_be_read(const Usage& usage) {
  const auto swapped = static_cast<int64_t>(usage.swap_bytes);
  if (swapped == 0 || cgroups::read_spare_memory(swapped) >= swapped) return {};
  return fail(Cause::kState, format_size(swapped),
              " of it are in swap, and the node has too little memory to read them back: try again later");
}

}  // namespace

Departures::Departures(Parts parts, Lifecycle& lifecycle, Control& control)
    : parts_(parts), lifecycle_(lifecycle), control_(control) {
  lifecycle_.on_ending([this](const ContainerPtr& container, const Ending& /*ending*/) {
    const bool saved = container->step() == Step::kLeaving && is_checkpoint(*container) &&
                       container->progress.kill_status.value_or(kStatusMoved) == kStatusMoved;
    if (saved) lifecycle_.shelve(container);
    return saved;
  });
}

// A job that was handed over may have been thawed by a CRIU that was killed.
void Departures::recover(const ContainerPtr& container) {
  const auto step = container->step();
  if (!step || is_at_target(*step)) return;
  attend(std::make_shared<Departure>(Departure{container, container->progress.transit->name}));
  if (after_restart(*step) != *step) (void)give_up(container, "the origin's daemon was restarted");
  if (step == Step::kHandedOver && is_checkpoint(*container))
    (void)decide(container, Event::kAborted, "the daemon was restarted");
  if (container->step() == Step::kHandedOver)
    parts_.runtime.set_frozen(*container, true, [](const Result<>& /*asked*/) {});
}

// To a claimant, another application's container is one that does not exist.
Result<ContainerPtr> Departures::find_offered(const mover::Pull& pull) const {
  ContainerPtr container = parts_.registry.find(TRY(ContainerId::parse(pull.id)));
  const bool foreign = container && pull.claimant &&
                       (pull.claimant->user != container->spec.user || pull.claimant->application.empty() ||
                        pull.claimant->application != container->yarn_application());
  if (!container || container->progress.removing || foreign)
    return fail(Cause::kNoSuchContainer, "it has no container ", pull.id,
                pull.claimant ? " of this user's application" : "");
  if (container->spec.nodemanager && !pull.claimant)
    return fail(Cause::kDenied, "a NodeManager owns ", pull.id,
                ", so only its ApplicationMaster can move it");
  if (container->is_service() || container->spec.child_of)
    return fail(Cause::kState, pull.id, " is a service or its child, and children cannot follow a move");
  if (container->spec.attach && !container->spec.nodemanager)
    return fail(Cause::kState, pull.id,
                " runs in the foreground, on its client's streams: only `run -d` can move");
  if (container->state() == State::kCheckpointed)
    return fail(Cause::kState, pull.id, " is CHECKPOINTED: restore it first");
  if (container->is_complete() || container->state() == State::kKilling)
    return fail(Cause::kState, pull.id, " is ", name_of(container->state()));
  if (container->progress.transit)
    return fail(Cause::kState, "another move of ", pull.id, " is not over yet");
  return container;
}

Result<> Departures::offer(const MoverPtr& mover, const std::string& host, const mover::Pull& pull,
                           const Mover::Answer& answer) {
  TRY(ContainerId::parse(pull.name));
  const auto departure = std::make_shared<Departure>(Departure{TRY(find_offered(pull)), pull.name, mover});
  departure->report = {MoveKind::kOut, api::MoveMode::kLive, MovePhase::kCopying, host};
  departure->deadline_ms = now_ms() + pull.deadline_ms;
  mover->listen(
      [this, departure](Verb verb, const json::Value& asked, const Mover::Answer& reply) {
        if (const auto taken = take(departure, verb, asked, reply); !taken) reply(Failure(taken.error()));
      },
      [this, departure](const Result<json::Value>& result) {
        departure->slot.reset();
        if (departure->container->is_in_transit(departure->name)) {
          (void)give_up(departure->container, result ? "the other node hung up" : result.error().message);
          advance(departure->container);
        }
      });
  // The target tries it without another word, and would then be running a second copy.
  if (departure->container->is_waiting()) {
    departure->container->is_offered = true;
    lifecycle_.hold(departure->container, host + " to say whether it runs there",
                    parts_.settings.trial + kTimeToStart);
  }
  LaunchContext launch_context = launch_context_of(*departure->container);
  departure->launch_context = json::print(json::from(launch_context));
  launch_context.obstacle = obstacle_to_dump(*departure->container);
  if (!pull.live || !launch_context.obstacle.empty()) {
    answer(json::from(launch_context));
    return {};
  }
  parts_.helper.ask(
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
                                std::vector<Fd> exported) {
  if (container->spec.nodemanager)
    return fail(Cause::kState, "a NodeManager owns this container: its ApplicationMaster can move it");
  const auto departure = std::make_shared<Departure>(Departure{container, new_transit_name()});
  departure->report = {MoveKind::kCheckpoint, api::MoveMode::kLive, MovePhase::kCopying};
  departure->deadline_ms = now_ms() + asked.deadline_ms.value_or(api::kDefaultDeadlineMs);
  departure->leave_running = asked.leave_running;
  mover::Order order{
      .purpose = mover::Purpose::kSave,
      .context = {asked.leave_running || !exported.empty(), json::from(launch_context_of(*container))}};
  order.job = TRY(begin(departure, asked.token));
  mkdir(checkpoints_directory().c_str(), 0700);
  auto file = open_path(checkpoint_file(departure->name), O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!file) return give_up(container, file.error().message);
  exported.insert(exported.begin(), std::move(*file));
  departure->mover = Mover::start(parts_, std::move(order), exported);
  departure->mover->listen(
      [this, departure](Verb verb, const json::Value& question, const Mover::Answer& reply) {
        if (const auto taken = take(departure, verb, question, reply); !taken) reply(Failure(taken.error()));
      },
      [this, container](const Result<json::Value>& result) {
        if (!result) (void)give_up(container, result.error().message);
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
  if (!container->is_in_transit(departure->name) || container->state() != State::kRelocating)
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  if (verb == Verb::kFreeze) return freeze(departure, answer);
  if (verb == Verb::kHandOver)
    return hand_over(*departure).map([&](const auto& go) { answer(json::from(go)); });
  const auto tally = TRY(json::to<mover::Tally>(asked));
  std::tie(container->progress.move.rounds, container->progress.move.bytes) = tally.fields();
  Registry::wake(container);
  return {};
}

// The first time that the container is touched. A paused job dirties nothing, so it needs only one round.
Result<mover::Job> Departures::begin(const DeparturePtr& departure, const std::string& token) {
  const ContainerPtr& container = departure->container;
  const bool files_only = departure->report.mode == api::MoveMode::kRestart;
  if (const std::string obstacle = files_only ? obstacle_to_freeze(*container) : obstacle_to_dump(*container);
      !obstacle.empty())
    return fail(Cause::kState, obstacle);
  if (!files_only) TRY(check_can_be_read(parts_.runtime.usage_of(*container)));
  if (container->progress.transit) return fail(Cause::kState, "its last move is not over yet");
  if (!departure->launch_context.empty() &&
      departure->launch_context != json::print(json::from(launch_context_of(*container))))
    return fail(Cause::kState, "the container was changed while the move waited");
  const bool paused = container->state() == State::kPaused;
  TRY(parts_.registry.request(container, Trigger::kRelocate, [&](Progress& progress) {
    progress.transit = Transit{departure->name, Step::kCopying, departure->deadline_ms, paused};
    progress.move = departure->report;
    progress.move_token = token;
  }));
  attend(departure);
  departure->deadline = Timer(parts_.loop, milliseconds(departure->deadline_ms - now_ms()),
                              [this, container] { (void)give_up(container, "the deadline has passed"); });
  const Progress& progress = container->progress;
  return mover::Job{container->id.str(),
                    container->spec.user,
                    departure->name,
                    departure->precopy && !paused && !files_only,
                    {},
                    {.roots = {progress.work_dir, progress.log_dir}},
                    files_only};
}

void Departures::attend(const DeparturePtr& departure) {
  const ContainerPtr& container = departure->container;
  departures_[container] = departure;
  parts_.standby.need(Standby::For::kMove, container.get(), true);
  Registry::wait(container, [this, container, name = departure->name] {
    parts_.loop.post([this, container] { advance(container); });
    return !container->is_in_transit(name);
  });
}

Result<> Departures::freeze(const DeparturePtr& departure, const Mover::Answer& answer) {
  const ContainerPtr& container = departure->container;
  TRY(take_step(parts_, container, Event::kFreeze,
                [](Progress& progress) { progress.move.phase = MovePhase::kFrozen; }));
  departure->frozen_ms = now_ms();
  const auto finish = [weak = std::weak_ptr(departure), answer](const Result<>& frozen) {
    if (const auto still = weak.lock(); still && still->container->step() == Step::kFrozen) still->timer = {};
    answer(frozen.map([] { return json::Value(); }));
  };
  departure->timer = Timer(parts_.loop, parts_.settings.pause_timeout, [finish] {
    finish(fail("the freeze did not finish within pause.timeout.ms; a process may be stuck in the kernel"));
  });
  parts_.runtime.set_frozen(*container, true, [this, departure, finish](const Result<>& asked) {
    if (!asked) return finish(asked);
    departure->freezing = std::make_unique<CgroupWatch>(
        parts_.loop, parts_.runtime.cgroups_of(*departure->container), CgroupWatch::Until::kFrozen, finish);
  });
  return {};
}

// A file's word comes at once: it has the job, or only a copy of it.
Result<mover::Go> Departures::hand_over(const Departure& departure) {
  const ContainerPtr& container = departure.container;
  const bool local = is_checkpoint(*container);
  const uint64_t frozen_ms = now_ms() - departure.frozen_ms;
  TRY(take_step(parts_, container, Event::kHandOver, [&](Progress& progress) {
    progress.move.downtime_ms = frozen_ms;
    if (!local) progress.move.phase = MovePhase::kUnsettled;
    if (local) progress.checkpoint = Checkpoint{departure.name, departure.leave_running};
  }));
  if (local) TRY(decide(container, departure.leave_running ? Event::kAborted : Event::kCommitted, ""));
  return mover::Go{container->progress.paused_by.has_value(), frozen_ms, container->progress.move.reason};
}

Result<> Departures::decide(const ContainerPtr& container, Event event, const std::string& failure) {
  return take_step(parts_, container, event, [&](Progress& progress) {
    progress.move.failure = failure;
    if (event != Event::kCommitted || is_checkpoint(*container)) return;
    progress.left_by = progress.transit->name;
    progress.files_went_along = true;
  });
}

Result<> Departures::give_up(const ContainerPtr& container, const std::string& why) {
  if (container->step() != Step::kHandedOver || is_checkpoint(*container))
    return decide(container, container->step() == Step::kHandedOver ? Event::kAborted : Event::kGiveUp, why);
  return fail(Cause::kState, "it has been handed over to ", container->progress.move.peer,
              ": cancel the move there, or decide it with `bobbin settle`");
}

Result<> Departures::settle(const ContainerPtr& container, bool moved) {
  if (container->step() != Step::kHandedOver)
    return fail(Cause::kState, "no move of it waits for a decision");
  return decide(container, moved ? Event::kCommitted : Event::kAborted,
                moved ? "" : "an operator decided that it stays");
}

Result<> Departures::hear(const std::string& host, const mover::Outcome& outcome,
                          const Mover::Answer& answer) {
  const ContainerPtr container = parts_.registry.find(TRY(ContainerId::parse(outcome.id)));
  if (!container || container->progress.arrival != outcome.arrival) {
    answer(json::from(mover::Receipt{}));
    return {};
  }
  const bool ours = container->is_in_transit(outcome.name);
  const std::string own_failure =
      container->progress.move_name() == outcome.name ? container->progress.move.failure : "";
  const mover::Receipt receipt{take_outcome(container, host, outcome), own_failure};
  if (ours && container->step() == Step::kHandedOver)
    return fail("it cannot store the outcome: see ", paths::daemon_log());
  const bool acts = ours || container->progress.left_by == outcome.name;
  Registry::wait(container, [container, receipt, answer, acts] {
    const bool over = !acts || container->trouble ||
                      (is_at_rest(*container) && (!container->is_complete() || container->progress.released));
    if (over) answer(json::from(receipt));
    return over;
  });
  return {};
}

// Returns why the target's copy must end, if it must. Of a restart without files the origin knows nothing
// until it commits, and then gives up only a job that has no work, or whose ApplicationMaster asked.
std::string Departures::take_outcome(const ContainerPtr& container, const std::string& host,
                                     const mover::Outcome& outcome) {
  Progress& progress = container->progress;
  api::Move report = outcome.report;
  std::tie(report.kind, report.peer, report.phase) = std::tuple(MoveKind::kOut, host, MovePhase::kUnsettled);
  if (container->is_in_transit(outcome.name)) {
    const std::string failure = outcome.committed || report.failure.empty()
                                    ? ""
                                    : "the target says: " + printable(report.failure.substr(0, 2000));
    if (decide(container, outcome.committed ? Event::kCommitted : Event::kAborted, failure) &&
        outcome.committed)
      std::tie(progress.move.downtime_ms, progress.move.restore_ms) =
          std::tie(report.downtime_ms, report.restore_ms);
  } else if (outcome.committed && report.mode == api::MoveMode::kRestart && progress.left_by.empty() &&
             !progress.transit && !container->is_complete() && container->state() != State::kKilling &&
             (progress.starts == 0 || container->spec.nodemanager)) {
    progress.transit = Transit{outcome.name, Step::kLeaving};
    progress.move = report;
    progress.left_by = outcome.name;
    parts_.registry.record(container, std::nullopt);
    parts_.store.sync();  // or a power cut would put it back in the queue
    attend(std::make_shared<Departure>(Departure{container, outcome.name}));
  }
  if (!outcome.committed || progress.left_by == outcome.name) return "";
  if (!progress.left_by.empty()) return "the container has moved to " + progress.move.peer;
  return text("the origin's copy was not given up, and is ", name_of(container->state()));
}

// An origin that lost the job by itself after the hand-over, as in a reboot, has nothing against the other
// copy.
void Departures::advance(const ContainerPtr& container) {
  const auto found = departures_.find(container);
  if (found == departures_.end()) return;
  const DeparturePtr departure = found->second;
  const Progress& progress = container->progress;
  const bool ended = container->state() != State::kRelocating;
  if (container->step() == Step::kHandedOver && ended) {
    const bool killed = progress.kill_ordered_ms != 0;
    (void)decide(container, killed ? Event::kAborted : Event::kCommitted,
                 killed ? "the container was killed" : "");
  }
  if (ended || (progress.paused_by && !progress.transit->was_paused))
    (void)decide(container, Event::kGiveUp,
                 ended ? "the container ended first" : "the container had to be paused");
  if (container->step() == Step::kHandedOver && !is_checkpoint(*container)) {
    container->unsettled =
        text(progress.move.peer,
             " to say whether it runs there; it stays frozen until then, or until `bobbin settle ",
             container->id, " --stay|--moved`");
  }
  if (container->step() != Step::kHandedOver) container->unsettled.reset();
  if (container->step() == Step::kLeaving) leave(container);
  if (container->step() == Step::kLeaving || container->step() == Step::kReturning) wind_up(departure);
}

// A NodeManager would take any other status for a failure.
void Departures::leave(const ContainerPtr& container) {
  const api::Move& move = container->progress.move;
  if (container->state() == State::kKilling || container->state() == State::kCheckpointed) return;
  // What a copy wrote in its handler would be in no other place.
  const bool gentle = !container->progress.files_went_along && !is_checkpoint(*container);
  control_.kill(container, {gentle ? parts_.settings.kill_grace : milliseconds(0),
                            is_checkpoint(*container) ? "" : "moved to " + move.peer,
                            container->spec.nodemanager ? 0 : kStatusMoved});
}

// DiscardImages returns only when no CRIU is at work on the container, which could undo a thaw.
void Departures::wind_up(const DeparturePtr& departure) {
  const ContainerPtr& container = departure->container;
  departure->deadline = {};
  if (departure->mover && !departure->mover->has_ended()) return departure->mover->stop();
  const bool gone = container->is_stopped() && container->progress.released;
  if ((container->step() == Step::kLeaving && !gone) || std::exchange(departure->discarding, true)) return;
  parts_.helper.perform(op::DiscardImages{container->id}, [this, departure](const Result<>& discarded) {
    if (discarded) return finish(departure->container);
    departure->container->waiting_for = "the node to be mended: " + discarded.error().message;
    run_after(parts_.loop, kDiscardAgain, [this, departure] {
      departure->discarding = false;
      advance(departure->container);
    });
  });
}

void Departures::finish(const ContainerPtr& container) {
  Progress& progress = container->progress;
  departures_.erase(container);
  parts_.standby.need(Standby::For::kMove, container.get(), false);
  progress.move.phase = progress.move.failure.empty() ? MovePhase::kDone : MovePhase::kFailed;
  progress.former_move = std::exchange(progress.transit, std::nullopt).value_or(Transit{}).name;
  container->waiting_for.reset();
  const Trigger back = progress.paused_by ? Trigger::kStayPaused : Trigger::kStay;
  parts_.registry.record(container,
                         container->state() == State::kRelocating ? std::optional(back) : std::nullopt);
  if (is_checkpoint(*container) && container->stored) sweep_checkpoints(parts_.registry);
}

}  // namespace bobbin::daemon
