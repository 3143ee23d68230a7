// The port on which other nodes call, if relocate.listen names one. Each connection gets a mover, and the
// daemon hears of a caller only once that has checked its certificate.
#pragma once

#include "executor/daemon/moves/arrivals.h"
#include "executor/daemon/moves/departures.h"
#include "executor/server/port.h"

namespace bobbin::daemon {

constexpr size_t kMaxUnproven = 64;

// Nothing while the move goes on. One whose origin is still to be told is as far as a caller can wait for.
std::optional<Result<>> verdict_on_move(const Container& container);

class MoveListener {
 public:
  MoveListener(Core core, Departures& departures, Arrivals& arrivals)
      : core_(core), departures_(departures), arrivals_(arrivals) {}

  void open();

 private:
  void receive(Fd socket);
  Result<> hear(const MoverPtr& mover, const mover::Caller& caller, const Mover::Answer& answer);
  Result<> take_invitation(const MoverPtr& mover, const std::string& host,
                           const mover::Invitation& invitation, const Mover::Answer& answer);

  Core core_;
  Departures& departures_;
  Arrivals& arrivals_;
  Port port_{core_.loop, "relocate.listen", [this](Fd socket) { receive(std::move(socket)); }};
  std::string last_complaint_;
  std::list<std::pair<MoverPtr, Timer>> unproven_;  // who have yet to greet, oldest first
};

}  // namespace bobbin::daemon
