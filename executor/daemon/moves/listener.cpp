#include "executor/daemon/moves/listener.h"

namespace bobbin::daemon {

std::optional<Result<>> verdict_on_move(const Container& container) {
  const api::Move& move = container.record.moves->report;
  const bool untold = move.phase == api::MovePhase::kUnsettled && move.kind == api::MoveKind::kIn;
  const bool settling = container.state() == State::kResuming || container.state() == State::kPausing ||
                        (container.state() == State::kRunning && container.record.pause.by);
  if ((container.record.moves->transit && !untold) || (settling && !container.effort.trouble))
    return std::nullopt;
  if (move.failure.empty()) return Result<>();
  return fail(move.failure, untold && container.unsettled ? "; " + *container.unsettled : "");
}

void MoveListener::open() {
  const auto& address = core_.settings.listen;
  if (!address) return;
  core_.standby.need(Standby::For::kMove, nullptr, true);
  port_.open(*address);
}

// The oldest caller that has not greeted makes way, so connections that only sit there shut no node out.
void MoveListener::receive(Fd socket) {
  if (unproven_.size() >= kMaxUnproven) {
    unproven_.front().first->stop();
    unproven_.pop_front();
  }
  std::vector<Fd> descriptors;
  descriptors.push_back(std::move(socket));
  const MoverPtr mover = Mover::start(core_, {mover::Purpose::kServe}, descriptors);
  unproven_.emplace_back(mover, Timer(core_.loop, std::chrono::milliseconds(core_.settings.link_timeout_ms),
                                      [mover] { mover->stop(); }));
  const auto forget = [this, mover] {
    return unproven_.remove_if([&](const auto& each) { return each.first == mover; }) > 0;
  };
  mover->listen(
      [this, mover, forget](mover::Verb /*greeted*/, const json::Value& asked, const Mover::Answer& answer) {
        forget();
        take_question<mover::Caller>(asked, answer,
                                     [&](const auto& caller) { return hear(mover, caller, answer); });
      },
      [this, forget](const Result<json::Value>& result) {
        if (!forget() || result || result.error().cause != Cause::kDenied) return;
        if (std::exchange(last_complaint_, result.error().message) != result.error().message)
          log_line("refused " + last_complaint_);
      });
}

Result<> MoveListener::hear(const MoverPtr& mover, const mover::Caller& caller, const Mover::Answer& answer) {
  const mover::Greeting& greeting = caller.greeting;
  if (greeting.pull) return departures_.offer(mover, caller.host, *greeting.pull, answer);
  if (greeting.outcome) return departures_.hear(caller.host, *greeting.outcome, answer);
  if (greeting.invitation) return take_invitation(mover, caller.host, *greeting.invitation, answer);
  return fail(Cause::kInvalid, "it does not know what is being asked of it");
}

Result<> MoveListener::take_invitation(const MoverPtr& mover, const std::string& host,
                                       const mover::Invitation& invitation, const Mover::Answer& answer) {
  const api::Origin origin{invitation.id,   Address{host, invitation.port}.str(),
                           invitation.mode, invitation.deadline_ms,
                           false,           invitation.break_connections};
  const ArrivalPtr arrival = TRY(arrivals_.pull({origin}, [answer](const Result<ContainerPtr>& taken) {
    if (!taken) return answer(Failure(taken.error()));
    wait_on(*taken, [answer, container = *taken] {
      const auto verdict = verdict_on_move(*container);
      if (verdict) answer(verdict->map([&] { return json::from(container->record.moves->report); }));
      return verdict.has_value();
    });
  }));
  mover->listen({}, [this, arrival](const Result<json::Value>& /*result*/) {
    (void)arrivals_.give_up(arrival, {"the origin hung up"});
  });
  return {};
}

}  // namespace bobbin::daemon
