#include "executor/daemon/moves/arrivals.h"

#include <unistd.h>

#include <cstdio>

#include "common/clock.h"
#include "executor/api/address.h"
#include "executor/daemon/plans/admission.h"
#include "executor/daemon/plans/launch_request.h"
#include "executor/daemon/state/boot.h"

namespace bobbin::daemon {
namespace {

using api::MoveMode;
using api::MovePhase;
using mover::Verb;
using std::chrono::milliseconds;

constexpr milliseconds kRetry{200};
constexpr milliseconds kTellAgain{1000};
constexpr size_t kMaxArrivals = 10'000;

Result<> check_wish(const Wish& wish) {
  const api::Origin& origin = wish.origin;
  TRY(check_token(wish.token));
  if (wish.file.empty() || !origin.id.empty()) TRY(ContainerId::parse(origin.id));
  if (wish.file.empty()) TRY(Address::parse(origin.from));
  if (origin.keep_origin && origin.mode == MoveMode::kLive)
    return fail(Cause::kInvalid,
                "a live move never leaves two copies: to keep the origin, use the mode restart");
  return {};
}

mover::Order order_for(const Arrival& arrival) {
  if (arrival.is_from_file()) return {mover::Purpose::kLoad};
  const auto& [origin, token, launch, file] = arrival.wish;
  mover::Pull pull{origin.id, arrival.name, origin.mode != MoveMode::kRestart && !origin.keep_origin,
                   static_cast<uint32_t>(std::max<int64_t>(arrival.deadline_ms - now_ms(), 0))};
  pull.break_connections = origin.break_connections;
  if (launch) pull.claimant = mover::Claimant{launch->spec.user, yarn_application_of(launch->id.str())};
  return {.peer = origin.from, .greeting = {.pull = pull}};
}

// A command that cannot work on this node mostly says so soon, and must not cost the origin its copy.
bool is_on_trial(const Container& container) {
  return container.record.moves->report.mode == MoveMode::kRestart && container.record.has_started() &&
         (container.record.move_step() == Step::kWaiting || container.record.move_step() == Step::kStarting);
}

Duration trial_left(const Container& container, milliseconds trial) {
  if (!is_on_trial(container) || container.is_complete()) return {};
  return std::min(milliseconds(container.record.attempt.started_ms - now_ms()) + trial, trial);
}

bool has_failed_its_trial(const Container& container) {
  return is_on_trial(container) && container.is_complete() && container.record.exit.status != 0;
}

// The logs are never rolled back, and a container that was stopped by its checkpoint has its files still.
task::Unpack files_of(const Container& container) {
  const Record& record = container.record;
  const auto& nodemanager = container.spec.nodemanager;
  task::Unpack files{.roots = {record.work_dir, record.log_dir}};
  if (nodemanager) files.directories = nodemanager->directories;
  if (container.terms.has_own_directories) files.log_dir = record.log_dir;
  if (!record.moves->checkpoint) return files;
  files.roots = {record.moves->checkpoint->left_running ? record.work_dir : "", ""};
  return files;
}

uint64_t inode_of(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

// The job went on after its checkpoint, and what it wrote since may be its results.
// Where they go is stored first, so that the next daemon finds them.
Result<> set_later_files_aside(const Core& core, const ContainerPtr& container) {
  const std::string work_dir = container->record.work_dir;
  if (rmdir(work_dir.c_str()) == 0 || errno == ENOENT) return {};
  const std::string aside = name_aside(work_dir, core.registry.next_number());
  MovePart moves = *container->record.moves;
  moves.kept_dirs.push_back(moves.transit->kept_dir = aside);
  moves.transit->kept_inode = inode_of(work_dir);
  TRY(core.driver.replace(container, std::move(moves)));
  return check(std::rename(work_dir.c_str(), aside.c_str()), "set ", work_dir, " aside");
}

// After a failure the two change places again, unless an earlier daemon has seen to that.
void settle_later_files(Driver& driver, const ContainerPtr& container, bool failed) {
  const std::string aside = container->record.moves->transit->kept_dir;
  const std::string& work_dir = container->record.work_dir;
  if (aside.empty() || inode_of(aside) != container->record.moves->transit->kept_inode) return;
  if (!failed || (renameat2(AT_FDCWD, aside.c_str(), AT_FDCWD, work_dir.c_str(), RENAME_EXCHANGE) < 0 &&
                  std::rename(aside.c_str(), work_dir.c_str()) < 0))
    driver.tell(container, event::Diagnose{"its files from before the restore are kept in " + aside});
}

constexpr int kDiscardTries = 3;

// The images hold a job's memory, and nothing else would delete them.
void discard_images(HelperLink& helper, const ContainerPtr& container, int tries, const Action& then) {
  const op::DiscardImages request{container->id, container->state() == State::kCheckpointed};
  helper.perform(request, [&helper, container, tries, then](const Result<>& discarded) {
    if (!discarded && tries > 1) return discard_images(helper, container, tries - 1, then);
    if (!discarded) log_about(container->id, discarded.error().message);
    then();
  });
}

}  // namespace

void Arrivals::follow(const ContainerPtr& container) {
  if (const auto found = attended_.find(container); found != attended_.end())
    core_.loop.post([this, arrival = found->second] { advance(arrival); });
}

// A restart that needs nothing more from the origin goes on.
void Arrivals::recover(const ContainerPtr& container) {
  const auto step = container->record.move_step();
  if (!step || !is_at_target(*step)) return;
  const auto arrival = std::make_shared<Arrival>();
  arrival->wish.origin = {container->id.str(), container->record.moves->report.peer};
  arrival->wish.origin.keep_origin = container->record.moves->transit->keep_origin;
  arrival->name = container->record.moves->transit->name;
  arrival->deadline_ms = container->record.moves->transit->deadline_ms;
  arrival->container = container;
  arrivals_.insert(arrival);
  attend(arrival);
  set_deadline(arrival);
  if (container->record.is_receiving() && after_restart(*step) != *step)
    (void)give_up(arrival, {"the target's daemon was restarted"});
}

Result<ArrivalPtr> Arrivals::pull(Wish wish, TakenIn taken_in) {
  TRY(check_wish(wish));
  if (!wish.launch && wish.file.empty()) TRY(check_open());
  if (arrivals_.size() >= kMaxArrivals)
    return fail(Cause::kState, kMaxArrivals, " moves to this node are waiting already");
  const int64_t deadline_ms = now_ms() + wish.origin.deadline_ms.value_or(api::kDefaultDeadlineMs);
  const auto arrival = std::make_shared<Arrival>(
      Arrival{std::move(wish), std::move(taken_in), new_transit_name(), deadline_ms});
  arrivals_.insert(arrival);
  set_deadline(arrival);
  arrival->slot = slots_.take([this, arrival] { start_mover(arrival); });
  return arrival;
}

ArrivalPtr Arrivals::find(const std::string& id) const {
  for (const ArrivalPtr& each : arrivals_) {
    const ContainerPtr& container = each->container ? each->container : each->wish.launch;
    if ((container ? container->id.str() : each->wish.origin.id) == id) return each;
  }
  return nullptr;
}

void Arrivals::set_deadline(const ArrivalPtr& arrival) {
  arrival->deadline = Timer(core_.loop, milliseconds(arrival->deadline_ms - now_ms()), [this, arrival] {
    const auto& waiting_for = arrival->container ? arrival->container->effort.waiting_for : std::nullopt;
    const bool decided =
        arrival->container &&
        !next_step(arrival->container->record.move_step().value_or(Step::kArrived), Event::kGiveUp);
    if (decided || give_up(arrival, {"the deadline has passed" +
                                     (waiting_for ? ", while it waited for " + *waiting_for : "")}))
      return;
    arrival->deadline_ms = now_ms() + kTellAgain.count();
    set_deadline(arrival);
  });
}

void Arrivals::start_mover(const ArrivalPtr& arrival) {
  arrival->mover = Mover::start(core_, order_for(*arrival), std::exchange(arrival->wish.file, {}));
  arrival->mover->listen(
      [this, arrival](Verb verb, const json::Value& asked, const Mover::Answer& answer) {
        if (const auto taken = take(arrival, verb, asked, answer); !taken) answer(Failure(taken.error()));
      },
      [this, arrival](const Result<json::Value>& result) {
        const ContainerPtr& container = arrival->container;
        const bool needed = !container || (container->record.is_receiving() &&
                                           container->record.move_step() != Step::kStarting);
        if (needed) (void)give_up(arrival, result ? Error{"the mover ended early"} : result.error());
        advance(arrival);
      });
}

Result<> Arrivals::take(const ArrivalPtr& arrival, Verb verb, const json::Value& asked,
                        const Mover::Answer& answer) {
  const ContainerPtr& container = arrival->container;
  if (verb == Verb::kAccept) return accept(arrival, TRY(json::to<mover::Offer>(asked)), answer);
  if (!container) return {};
  if (verb == Verb::kGo)
    return restore(container, TRY(json::to<mover::Go>(asked))).map([&] { answer(json::Value()); });
  const auto tally = TRY(json::to<mover::Tally>(asked));
  api::Move& report = core_.driver.edit<MovePart>(container).report;
  std::tie(report.rounds, report.bytes) = tally.fields();
  wake_waiters(container);
  return {};
}

Result<> Arrivals::accept(const ArrivalPtr& arrival, const mover::Offer& offer, const Mover::Answer& answer) {
  arrival->name = offer.name;
  arrival->launch_context =
      TRY(context(json::to<LaunchContext>(offer.launch_context), "the container's context"));
  intake_.take_in(arrival, [this, arrival, answer](const Result<>& taken) {
    if (!taken) return void(give_up(arrival, taken.error()));
    arrival->admitted = answer;
    if (!arrival->container->record.is_receiving()) std::exchange(arrival->admitted, {})(json::Value());
    attend(arrival);
    std::exchange(arrival->taken_in, {})(arrival->container);
  });
  return {};
}

void Arrivals::attend(const ArrivalPtr& arrival) {
  core_.standby.need(Standby::For::kMove, arrival->container.get(), true);
  attended_[arrival->container] = arrival;
  follow(arrival->container);
}

Result<> Arrivals::give_up(const ArrivalPtr& arrival, const Error& why) {
  if (const ContainerPtr& container = arrival->container) {
    if (container->record.has_started() && container->record.move_step() != Step::kAbandoned)
      return fail(Cause::kState, "it has arrived");
    return take_step(core_, container, Event::kGiveUp,
                     [&](MovePart& moves) { moves.report.failure = why.message; });
  }
  if (arrival->mover) arrival->mover->stop();
  finish(arrival);
  if (const TakenIn taken_in = std::exchange(arrival->taken_in, {})) taken_in(Failure(why));
  return {};
}

// From here the origin may be touched, and must be told how it ended.
Result<mover::Job> Arrivals::admit_mover(const Arrival& arrival) {
  const ContainerPtr& container = arrival.container;
  TRY(check_resources_alike(arrival.launch_context, container->record));
  if (const auto& saved = container->record.moves->checkpoint; saved && saved->left_running)
    TRY(set_later_files_aside(core_, container));
  TRY(take_step(core_, container, Event::kAdmit, [&](MovePart& moves) {
    moves.transit->must_tell = !arrival.is_from_file();
    moves.report.phase = MovePhase::kCopying;
  }));
  return mover::Job{container->id.str(),
                    container->spec.user,
                    arrival.name,
                    false,
                    launch_request(*container).directories,
                    files_of(*container),
                    container->record.moves->transit->carries_files};
}

Result<> Arrivals::restore(const ContainerPtr& container, const mover::Go& go) {
  const auto next = next_step(container->record.move_step().value_or(Step::kAbandoned), Event::kGo);
  if (!next) return fail(Cause::kState, "the move is over");
  MovePart moves = *container->record.moves;
  moves.transit->step = *next;
  moves.transit->go_ms = now_ms();
  moves.report.phase = MovePhase::kStarting;
  moves.report.downtime_ms = go.frozen_ms;
  if (go.usage) moves.earlier = *go.usage;
  if (!go.reason.empty()) moves.report.reason = printable(go.reason);
  const bool paused = go.paused && moves.report.mode == MoveMode::kLive;
  return core_.driver.request(container, event::Restore{std::move(moves), paused});
}

void Arrivals::advance(const ArrivalPtr& arrival) {
  const ContainerPtr& container = arrival->container;
  if (!container || !arrivals_.contains(arrival)) return;
  if (const auto left = trial_left(*container, core_.settings.trial); left > Duration::zero())
    return advance_after(arrival, left);
  if (is_on_trial(*container)) arrival->retry = {};  // it may have ended early
  if (has_failed_its_trial(*container)) {
    (void)take_step(core_, container, Event::kGiveUp, [&](MovePart& moves) {
      moves.report.failure =
          text("its command failed its trial on the target, with status ", container->record.exit.status);
    });
  }
  if (container->record.has_started()) note_arrival(container);
  if (container->record.is_stopped() && container->record.move_step() != Step::kArrived &&
      container->record.move_step() != Step::kAbandoned) {
    const Record& record = container->record;
    const std::string why =
        record.moves->report.failure.empty() ? record.diagnostics : record.moves->report.failure;
    if (!give_up(arrival, {why.empty() ? "it ended before it had started" : why}))
      return advance_after(arrival, kTellAgain);
  }
  if (arrival->admitted && container->state() == State::kRelocating &&
      container->record.move_step() == Step::kWaiting)
    std::exchange(arrival->admitted, {})(admit_mover(*arrival).map(json::from<mover::Job>));
  if (container->record.move_step() != Step::kArrived && container->record.move_step() != Step::kAbandoned)
    return;
  if (arrival->mover && !arrival->mover->has_ended()) return arrival->mover->stop();
  arrival->slot.reset();
  const auto outcome = outcome_at(container->record.move_step().value_or(Step::kWaiting),
                                  container->record.move_step() == Step::kAbandoned && clear_away(arrival));
  if (!outcome || arrival->busy) return;
  const bool told = !container->record.moves->transit->must_tell;
  if (!arrival->discarded && (told || container->record.moves->report.phase == MovePhase::kUnsettled))
    return discard(arrival);
  if (told) return finish(arrival);
  if (!arrival->retry.pending()) tell(arrival, *outcome);
}

void Arrivals::note_arrival(const ContainerPtr& container) {
  (void)take_step(core_, container, Event::kStarted, [&](MovePart& moves) {
    api::Move& move = moves.report;
    Transit& transit = *moves.transit;
    if (move.mode == MoveMode::kRestart)
      return void(transit.must_tell = transit.carries_files || !transit.keep_origin);
    move.restore_ms = std::max<int64_t>(container->record.attempt.started_ms - transit.go_ms, 0);
    move.downtime_ms += move.restore_ms;
  });
}

// True once no process of this copy is left, or can come. A monitor that died may have left some.
bool Arrivals::clear_away(const ArrivalPtr& arrival) {
  const ContainerPtr& container = arrival->container;
  if (container->record.moves->checkpoint && container->record.has_no_process() &&
      !container->record.is_stopped())
    core_.driver.tell(container, event::Shelve{});
  if (!container->record.is_stopped())
    core_.driver.tell(container,
                      event::Kill{{}, container->record.moves->report.failure, kStatusBobbinFailed});
  if (!container->record.is_stopped() || container->record.attempt.released)
    return container->record.is_stopped();
  if (!arrival->retry.pending()) {
    core_.jobs.kill(*container, [](const Result<>& /*there may be no cgroup*/) {});
    advance_after(arrival, kRetry);
  }
  return false;
}

void Arrivals::discard(const ArrivalPtr& arrival) {
  arrival->busy = true;
  discard_images(core_.helper, arrival->container, kDiscardTries, [this, arrival] {
    arrival->busy = false;
    arrival->discarded = true;
    advance(arrival);
  });
}

// A copy that went with this node's last boot is no reason to end the origin's.
void Arrivals::tell(const ArrivalPtr& arrival, Event outcome) {
  const Record& record = arrival->container->record;
  mover::Outcome told{record.moves->transit->origin_id, record.moves->transit->origin_arrival, arrival->name,
                      outcome == Event::kCommitted && !record.moves->transit->keep_origin,
                      record.moves->report};
  if (told.committed && record.exit.status == kStatusLost && record.attempt.boot_id != boot_id()) {
    told.committed = false;
    told.report.failure = "the target was rebooted";
  }
  arrival->busy = true;
  Mover::start(core_, {.peer = record.moves->report.peer, .greeting = {.outcome = told}})
      ->listen({}, [this, arrival](const Result<json::Value>& reply) {
        arrival->busy = false;
        if (arrivals_.contains(arrival))
          hear_receipt(arrival,
                       reply.and_then([](const auto& value) { return json::to<mover::Receipt>(value); }));
      });
}

void Arrivals::hear_receipt(const ArrivalPtr& arrival, const Result<mover::Receipt>& receipt) {
  const ContainerPtr& container = arrival->container;
  MovePart& moves = core_.driver.edit<MovePart>(container);
  api::Move& move = moves.report;
  if (receipt) {
    moves.transit->must_tell = false;
    if (container->record.move_step() == Step::kAbandoned && !receipt->failure.empty() &&
        move.failure.find(receipt->failure) == std::string::npos)
      move.failure += "; at the origin: " + printable(receipt->failure);
    if (!receipt->overruled.empty()) {
      move.failure = printable(receipt->overruled);
      core_.driver.tell(container, event::Kill{{}, move.failure, kStatusBobbinFailed});
    }
  } else {
    container->unsettled = text(move.peer, " has yet to learn the outcome (", receipt.error().message, ")");
    move.phase = MovePhase::kUnsettled;
    advance_after(arrival, kTellAgain);
  }
  core_.driver.save(container);
}

Result<> Arrivals::settle(const ArrivalPtr& arrival) {
  const ContainerPtr& container = arrival->container;
  if (!container || container->record.moves->report.phase != MovePhase::kUnsettled)
    return fail(Cause::kState, "no move of it waits for a decision");
  core_.driver.edit<MovePart>(container).transit->must_tell = false;
  if (!arrival->discarded) discard_images(core_.helper, container, kDiscardTries, [] {});
  finish(arrival);
  return {};
}

void Arrivals::advance_after(const ArrivalPtr& arrival, Duration delay) {
  arrival->retry = Timer(core_.loop, delay, [this, arrival] { advance(arrival); });
}

// Whoever asked hears why it failed, so a container that was made for this leaves no record.
void Arrivals::finish(const ArrivalPtr& arrival) {
  arrivals_.erase(arrival);
  arrival->slot.reset();
  arrival->admitted = {};
  arrival->deadline = arrival->retry = {};
  const ContainerPtr& container = arrival->container;
  if (!container) return;
  attended_.erase(container);
  const bool failed = !container->record.moves->report.failure.empty();
  settle_later_files(core_.driver, container, failed);
  MovePart& moves = core_.driver.edit<MovePart>(container);
  const bool used_up = !failed && moves.checkpoint && !moves.checkpoint->left_running;
  if (used_up) moves.checkpoint.reset();
  moves.report.phase = failed ? MovePhase::kFailed : MovePhase::kDone;
  moves.transit.reset();
  moves.former = arrival->name;
  container->unsettled.reset();
  core_.standby.need(Standby::For::kMove, container.get(), false);
  core_.driver.save(container);
  scheduler_.track(container);  // the end of an arrival is no transition
  if (used_up && container->stored) sweep_checkpoints(core_.registry);
  if (failed && !container->record.moves->checkpoint && !container->spec.nodemanager)
    (void)removal_.remove(container);
}

}  // namespace bobbin::daemon
