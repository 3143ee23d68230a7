#include "tests/unit/fake_node.h"

namespace bobbin::test {
namespace {

namespace event = daemon::event;
namespace effect = daemon::effect;
using daemon::Keep;
using daemon::Milliseconds;
using daemon::Order;

constexpr Milliseconds kGrace{300};

}  // namespace

FakeNode::FakeNode(uint64_t seed) : random_(seed), faults_(false) {
  restart_daemon();
  tell(event::Accept{random_.below(2) == 0});
  faults_ = true;
}

// As the real driver: store, then perform. The daemon may die before any effect.
bool FakeNode::request(const event::Any& event) {
  auto next = daemon::step(*container_, event, {now_ms_, "boot", "parent", ++last_number_, kGrace});
  if (!next) return false;
  if (next->keep >= Keep::kOrRefuse && disk_is_full_)
    return next->keep == Keep::kOrWait && request(event::NotStored{"full"});
  if (next->keep >= Keep::kIfPossible) container_->stored = !disk_is_full_;
  if (next->keep >= Keep::kIfPossible && !disk_is_full_) disk_ = next->record;
  EXPECT(next->entered_state || next->record.state == record().state);
  if (next->entered_state) transitions_.emplace(record().state, next->record.state);
  container_->draft() = next->record;
  container_->effort = next->effort;
  for (const effect::Any& each : next->effects) {
    if (one_in(25)) {
      restart_daemon();
      break;
    }
    perform(each);
  }
  return true;
}

void FakeNode::tell(const event::Any& event) {
  const Note note(text("event ", event.index(), " while ", name_of(record().state)));
  EXPECT(request(event));
}

void FakeNode::restart_daemon() {
  container_ = std::make_unique<daemon::Container>(ok(ContainerId::parse("job")),
                                                   api::Spec{.command = {"old"}}, disk_);
  outcomes_.clear();
  awaited_.reset();
  watched_ = 0;
  // Someone may write to cgroup.freeze while no daemon runs.
  const bool at_rest = disk_.state == State::kRunning || disk_.state == State::kPaused;
  if (at_rest && has_process() && one_in(10)) frozen_ = !frozen_;
  tell(event::Recover{has_cgroup_ ? std::optional(frozen_) : std::nullopt});
}

void FakeNode::perform(const effect::Any& effect) {
  if (std::holds_alternative<effect::Launch>(effect)) {
    EXPECT(!has_cgroup_ && launching_ == 0 && disk_.attempt.number == record().attempt.number);
    files_[launching_ = record().attempt.number] = {};
  }
  if (std::holds_alternative<effect::Launch>(effect) || std::holds_alternative<effect::Reattach>(effect)) {
    watched_ = record().attempt.number;
    heard_start_ = record().has_started();
  }
  if (const auto* give = std::get_if<effect::Give>(&effect)) obey(give->order);
  if (const auto* after = std::get_if<effect::After>(&effect)) outcomes_.push_back(after->event);
  if (const auto* forget = std::get_if<effect::Forget>(&effect); forget != nullptr && container_->stored)
    files_.erase(forget->attempt);
  if (std::holds_alternative<effect::SwapLinks>(effect)) {
    EXPECT(!has_process());
    outcomes_.emplace_back(event::LinksSwapped{one_in(5) ? bobbin::fail("in the way") : Result<>()});
  }
  if (const auto* release = std::get_if<effect::Release>(&effect)) {
    EXPECT(!has_process() && launching_ == 0);
    if (!one_in(4)) has_cgroup_ = frozen_ = false;
    outcomes_.emplace_back(event::Released{has_cgroup_ ? bobbin::fail("busy") : Result<>(), release->waited});
  }
  if (std::holds_alternative<effect::AwaitFrozen>(effect))
    awaited_ = event::Frozen{one_in(6) ? bobbin::fail("stuck") : Result<>()};
  if (std::holds_alternative<effect::SetAlarm>(effect)) awaited_ = event::Alarm{};
  if (std::holds_alternative<effect::StopWaiting>(effect)) awaited_.reset();
}

void FakeNode::obey(Order order) {
  if (!has_cgroup_ || one_in(10))
    return void(outcomes_.emplace_back(event::Answered{order, bobbin::fail("no")}));
  if (order == Order::kFreeze || order == Order::kThaw) frozen_ = order == Order::kFreeze;
  if (order == Order::kTerminate) has_term_ = random_.below(2) == 0;
  if (order == Order::kKill) end_job(kStatusKilled);
  if (has_term_ && !frozen_) end_job(kStatusTerminated);
  outcomes_.emplace_back(event::Answered{order});
}

void FakeNode::end_job(int status) {
  if (!has_process()) return;
  files_.at(std::exchange(process_, 0)) = {true, true, false, last_status_ = status};
  has_term_ = false;
}

// The helper needs no daemon for this, and may die first.
bool FakeNode::run_launch() {
  if (launching_ == 0) return false;
  const uint64_t attempt = std::exchange(launching_, 0);
  has_cgroup_ = true;
  files_.at(attempt).is_final = one_in(4);
  files_.at(attempt).is_refused = one_in(5);
  if (files_.at(attempt).is_final) return true;
  EXPECT(!has_process());
  files_.at(process_ = attempt).launched = true;
  ++runs_;
  return true;
}

bool FakeNode::read_status_file() {
  if (watched_ == 0) return false;
  const StatusFile file = files_.contains(watched_) ? files_.at(watched_) : StatusFile{true};
  if (file.launched && !std::exchange(heard_start_, true)) {
    tell(event::Began{{7, 1000, 8}});
  } else if (file.is_final && file.is_refused && !file.launched) {
    watched_ = 0;
    tell(event::Ended{{false, kStatusBobbinFailed, "refused", Cause::kUser, now_ms_}});
  } else if (file.is_final) {
    watched_ = 0;
    tell(event::Ended{{!heard_start_, file.exit.value_or(kStatusLost), "", {}, now_ms_}});
  } else {
    return false;
  }
  return true;
}

// Says whether anything was left to happen.
bool FakeNode::go_on() {
  now_ms_ += static_cast<int64_t>(random_.below(100));
  if (!one_in(2) && run_launch()) return true;
  if (!one_in(2) && read_status_file()) return true;
  if (!one_in(2) && !outcomes_.empty()) {
    const auto place = outcomes_.begin() + static_cast<ptrdiff_t>(random_.below(outcomes_.size()));
    const event::Any outcome = *place;
    outcomes_.erase(place);
    tell(outcome);
    return true;
  }
  if (const auto awaited = std::exchange(awaited_, {})) return tell(*awaited), true;
  return record().state == State::kQueued && request(event::Start{});
}

void FakeNode::ask() {
  const bool runs = record().state == State::kRunning && !record().pause.by;
  switch (random_.below(12)) {
    case 0:
    case 1:
    case 2:
      return void(request(event::Pause{static_cast<api::PausedBy>(random_.below(3))}));
    case 3:
    case 4:
    case 5:
      return void(request(event::Resume{}));
    case 6:
      return one_in(3) ? tell(event::Kill{one_in(2) ? kGrace : Milliseconds()}) : void();
    case 7:
      if (runs && one_in(2) && (++upgrades_, !request(event::Upgrade{{"new"}, 500}))) --upgrades_;
      return;
    case 8:
      return runs && record().upgrade->former_command ? void(request(event::RollBack{})) : void();
    case 9:
      return runs || record().state == State::kPaused ? void(request(event::Depart{})) : void();
    case 10:
      return void(request(event::HoldStill{}));
    default:
      return tell(event::Stay{});
  }
}

void FakeNode::take_a_turn() {
  if (one_in(disk_is_full_ ? 5 : 40)) disk_is_full_ = !disk_is_full_;
  if (one_in(40)) restart_daemon();
  if (one_in(60) && !frozen_) end_job(static_cast<int>(random_.below(3)));
  one_in(4) ? ask() : void(go_on());
}

void FakeNode::settle() {
  faults_ = disk_is_full_ = false;
  if (record().state == State::kRelocating) tell(event::Stay{});
  int turns = 0;
  while (go_on()) EXPECT_LE(++turns, 1000);
  if (!container_->stored) disk_ = record();
}

}  // namespace bobbin::test
