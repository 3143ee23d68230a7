#include "executor/daemon/state/timeline.h"

#include <csignal>
#include <cstring>

#include "common/clock.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

// The timeline is written with every change, so a long one keeps only its start and its end.
constexpr size_t kMaxMoments = 48;
constexpr size_t kFirstMoments = 8;
constexpr size_t kMaxReasonBytes = 600;
constexpr std::string_view kWaits = "it waits for ";

void add_moment(Progress& progress, std::string_view reason) {
  if (progress.timeline.size() >= kMaxMoments) {
    progress.timeline.erase(progress.timeline.begin() + kFirstMoments);
    ++progress.moments_left_out;
  }
  progress.timeline.push_back({now_ms(), progress.state, std::string(reason.substr(0, kMaxReasonBytes))});
}

std::string with(const std::string& sentence, const std::string& detail) {
  return detail.empty() ? sentence : text(sentence, ": ", detail);
}

std::string why_it_ended(const Progress& progress) {
  const int status = progress.exit_status;
  if (status == kStatusMoved && !progress.left_by.empty()) return api::describe_move(progress.move);
  if (progress.starts == 0) return with(text("it never ran (status ", status, ")"), progress.diagnostics);
  const char* signal = status > 128 && status < 128 + NSIG ? sigabbrev_np(status - 128) : nullptr;
  const bool signalled = signal != nullptr && status != kStatusLost && status != kStatusNotPrepared;
  return with(text("it ended with status ", status, signalled ? text(" (SIG", signal, ")") : ""),
              progress.diagnostics);
}

std::string name_for_owner(const Preemptor& winner) {
  return winner.same_user ? winner.id : "another user's container";
}

std::string why_it_is_paused(const Container& container) {
  const auto by = container.progress.paused_by;
  const auto& winner = container.progress.preempted_for;
  if (by == api::PausedBy::kOperator) return "an operator paused it";
  const std::string room = winner ? ", to make room for " + name_for_owner(*winner) : "";
  if (by == api::PausedBy::kNodeManager) return "it was preempted: the NodeManager paused it" + room;
  return winner ? "it was preempted" + room : "the scheduler keeps it paused until there is room";
}

std::string why_it_travels(const api::Move& move) {
  if (move.kind == api::MoveKind::kCheckpoint) return "a checkpoint is being made";
  if (move.kind == api::MoveKind::kRestore) return "it is being restored from a checkpoint";
  return text(move.kind == api::MoveKind::kIn ? "it is moving here from " : "it is moving to ", move.peer,
              move.reason.empty() ? "" : "; ", move.reason);
}

std::string why_it_restarts(const Progress& progress) {
  if (progress.former_command) return "an upgrade";
  return progress.restart_failure.empty() ? "a rollback" : progress.restart_failure;
}

std::string why_it_stays(const api::Move& move) {
  return move.failure.empty() ? api::describe_move(move) : "it stays: " + move.failure;
}

std::string reason_for(const Container& container, Trigger trigger) {
  const Progress& progress = container.progress;
  switch (trigger) {
    case Trigger::kLocalize:
      return text(kWaits, "its resources");
    case Trigger::kPrepare:
      return text(kWaits, "its Docker image");
    case Trigger::kStarted:
      return text("pid ", progress.pid);
    case Trigger::kInterrupted:
      return with("the launch did not go through, and is tried again", container.waiting_for.value_or(""));
    case Trigger::kPause:
      return why_it_is_paused(container);
    case Trigger::kResume:
      return container.trouble ? "the pause failed: " + container.trouble->message : "";
    case Trigger::kKill:
      return text(progress.diagnostics, progress.kill_status && progress.preempted_for
                                            ? "; the room goes to " + name_for_owner(*progress.preempted_for)
                                            : "");
    case Trigger::kReinitialize:
      return why_it_restarts(progress);
    case Trigger::kRelocate:
    case Trigger::kRestore:
      return why_it_travels(progress.move);
    case Trigger::kStay:
    case Trigger::kStayPaused:
      return why_it_stays(progress.move);
    case Trigger::kEnded:
      return why_it_ended(progress);
    default:
      return "";
  }
}

std::string summary_of(const Container& container) {
  const Progress& progress = container.progress;
  if (container.is_complete()) return why_it_ended(progress);
  std::vector<std::string> parts;
  if (progress.paused_by) parts.push_back(why_it_is_paused(container));
  if (progress.transit) parts.push_back(why_it_travels(progress.move));
  if (container.is_unready())
    parts.push_back(reason_for(
        container, container.state() == State::kPreparing ? Trigger::kPrepare : Trigger::kLocalize));
  if (const auto& wait = container.unsettled ? container.unsettled : container.waiting_for)
    parts.push_back(text(kWaits, *wait));
  if (container.state() == State::kCheckpointed) parts.push_back(text(kWaits, "`bobbin restore`"));
  if (!progress.diagnostics.empty()) parts.push_back(progress.diagnostics);
  if (container.trouble) parts.push_back(container.trouble->message);
  return join(parts, "; ");
}

}  // namespace

void note_arrival(Container& container) {
  const Progress& progress = container.progress;
  std::string reason = container.spec.nodemanager ? "the NodeManager launched it" : "it was accepted";
  if (progress.transit) reason = why_it_travels(progress.move);
  if (container.is_unready()) reason += "; " + summary_of(container);
  add_moment(container.progress, reason);
}

void note_transition(Container& container, Trigger trigger) {
  add_moment(container.progress, reason_for(container, trigger));
  if (trigger == Trigger::kResume) container.progress.preempted_for.reset();
}

void note_preemption(Container& victim, const ContainerId& winner, bool same_user) {
  victim.progress.preempted_for = Preemptor{winner.str(), same_user};
  log_about(victim.id, "it is preempted", Level::kInfo, text(" for=", winner));
}

void note(Container& container, std::string_view what) {
  const auto& timeline = container.progress.timeline;
  if (timeline.empty() || timeline.back().reason != what) add_moment(container.progress, what);
}

void note_wait(Container& container, std::string what) {
  const auto& timeline = container.progress.timeline;
  if (timeline.empty() || !timeline.back().reason.starts_with(kWaits))
    add_moment(container.progress, text(kWaits, what));
  container.waiting_for = std::move(what);
}

api::Explanation explain(const Container& container) {
  const Progress& progress = container.progress;
  api::Explanation told{container.id.str(),   container.spec.user, progress.state,
                        progress.exit_status, progress.removing,   summary_of(container)};
  if (!progress.move_name().empty()) told.move = progress.move;
  for (const Moment& each : progress.timeline)
    told.timeline.push_back({format_time(each.time_ms), each.state, each.reason});
  told.left_out = progress.moments_left_out;
  return told;
}

}  // namespace bobbin::daemon
