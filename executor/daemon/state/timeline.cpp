#include "executor/daemon/state/timeline.h"

#include <csignal>
#include <cstring>

#include "common/ids.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

// The timeline is written with every change, so a long one keeps only its start and its end.
constexpr size_t kMaxMoments = 48;
constexpr size_t kFirstMoments = 8;
constexpr size_t kMaxReasonBytes = 600;
constexpr std::string_view kWaits = "it waits for ";

void add_moment(Record& record, std::string_view reason, int64_t time_ms) {
  if (record.timeline.size() >= kMaxMoments) {
    record.timeline.erase(record.timeline.begin() + kFirstMoments);
    ++record.moments_left_out;
  }
  record.timeline.push_back({time_ms, record.state, std::string(reason.substr(0, kMaxReasonBytes))});
}

std::string with(const std::string& sentence, const std::string& detail) {
  return detail.empty() ? sentence : text(sentence, ": ", detail);
}

std::string why_it_ended(const Record& record) {
  const int status = record.exit.status;
  if (status == kStatusMoved && !record.moves->left_by.empty())
    return api::describe_move(record.moves->report);
  if (record.starts == 0) return with(text("it never ran (status ", status, ")"), record.diagnostics);
  const char* signal = status > 128 && status < 128 + NSIG ? sigabbrev_np(status - 128) : nullptr;
  const bool signalled = signal != nullptr && status != kStatusLost && status != kStatusNotPrepared;
  return with(text("it ended with status ", status, signalled ? text(" (SIG", signal, ")") : ""),
              record.diagnostics);
}

std::string name_for_owner(const Preemptor& winner) {
  if (winner.same_user) return winner.id;
  return yarn_application_of(winner.id).empty() ? "another user's container"
                                                : "another application's container";
}

std::string why_it_is_paused(const Record& record) {
  const auto by = record.pause.by;
  const auto& winner = record.scheduling->preempted_for;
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

std::string why_it_restarts(const Record& record) {
  if (record.upgrade->former_command) return "an upgrade";
  return record.upgrade->failure.empty() ? "a rollback" : record.upgrade->failure;
}

std::string why_it_stays(const api::Move& move) {
  return move.failure.empty() ? api::describe_move(move) : "it stays: " + move.failure;
}

std::string why_it_is_killed(const Record& record) {
  if (record.move_step() == Step::kLeaving && record.moves->report.kind == api::MoveKind::kCheckpoint)
    return "it has been saved, so its processes end";
  const auto& winner = record.scheduling->preempted_for;
  return text(record.diagnostics,
              record.stop.status && winner ? "; the room goes to " + name_for_owner(*winner) : "");
}

std::string reason_for(const Record& record, const Effort& effort, Trigger trigger) {
  switch (trigger) {
    case Trigger::kLocalize:
      return text(kWaits, "its resources");
    case Trigger::kPrepare:
      return text(kWaits, "its Docker image");
    case Trigger::kStarted:
      return text("pid ", record.attempt.pid);
    case Trigger::kInterrupted:
      return with("the launch did not go through, and is tried again", effort.waiting_for.value_or(""));
    case Trigger::kPause:
      return why_it_is_paused(record);
    case Trigger::kResume:
      return effort.trouble ? "the pause failed: " + effort.trouble->message : "";
    case Trigger::kKill:
      return why_it_is_killed(record);
    case Trigger::kReinitialize:
      return why_it_restarts(record);
    case Trigger::kRelocate:
    case Trigger::kRestore:
      return why_it_travels(record.moves->report);
    case Trigger::kStay:
    case Trigger::kStayPaused:
      return why_it_stays(record.moves->report);
    case Trigger::kEnded:
      return why_it_ended(record);
    default:
      return "";
  }
}

std::string what_it_lacks(const Record& record) {
  return reason_for(record, {}, record.state == State::kPreparing ? Trigger::kPrepare : Trigger::kLocalize);
}

std::string summary_of(const Record& record, const Effort& effort,
                       const std::optional<std::string>& unsettled) {
  if (record.is_complete()) return why_it_ended(record);
  std::vector<std::string> parts;
  if (record.pause.by) parts.push_back(why_it_is_paused(record));
  if (record.moves->transit) parts.push_back(why_it_travels(record.moves->report));
  if (record.is_unready()) parts.push_back(what_it_lacks(record));
  if (const auto& wait = unsettled ? unsettled : effort.waiting_for) parts.push_back(text(kWaits, *wait));
  if (record.state == State::kCheckpointed) parts.push_back(text(kWaits, "`bobbin restore`"));
  if (!record.diagnostics.empty()) parts.push_back(record.diagnostics);
  if (effort.trouble) parts.push_back(effort.trouble->message);
  return join(parts, "; ");
}

}  // namespace

void note_arrival(Record& record, bool from_nodemanager, int64_t time_ms) {
  std::string reason = from_nodemanager ? "the NodeManager launched it" : "it was accepted";
  if (record.moves->transit) reason = why_it_travels(record.moves->report);
  if (record.is_unready()) reason += "; " + what_it_lacks(record);
  add_moment(record, reason, time_ms);
}

void note_transition(Record& record, const Effort& effort, Trigger trigger, int64_t time_ms) {
  add_moment(record, reason_for(record, effort, trigger), time_ms);
}

void note(Record& record, std::string_view what, int64_t time_ms) {
  if (record.timeline.empty() || record.timeline.back().reason != what) add_moment(record, what, time_ms);
}

void note_wait(Record& record, std::string_view what, int64_t time_ms) {
  if (record.timeline.empty() || !record.timeline.back().reason.starts_with(kWaits))
    add_moment(record, text(kWaits, what), time_ms);
}

api::Explanation explain(const Container& container) {
  const Record& record = container.record;
  api::Explanation told{container.id.str(), container.spec.user,
                        record.state,       record.exit.status,
                        record.removing,    summary_of(record, container.effort, container.unsettled)};
  if (!record.moves->name().empty()) told.move = record.moves->report;
  for (const Moment& each : record.timeline)
    told.timeline.push_back({format_time(each.time_ms), each.state, each.reason});
  told.left_out = record.moments_left_out;
  return told;
}

}  // namespace bobbin::daemon
