#include "executor/daemon/moves/mover.h"

#include <sys/syscall.h>

#include <csignal>

#include "common/process.h"
#include "common/socket.h"
#include "executor/daemon/runtime/spawner.h"

namespace bobbin::daemon {

using mover::Note;
using mover::Verb;

MoverPtr Mover::start(const Core& core, mover::Order order, const std::vector<Fd>& descriptors) {
  MoverPtr started(new Mover(core));
  order.timeout_ms = core.settings.link_timeout_ms;
  if (const auto spawned = started->spawn(order, descriptors); !spawned) {
    started->result_ = Failure(spawned.error());
    core.loop.post([started] { started->end(); });
  }
  return started;
}

// The process waits for its order, so its pid is still its own when the handle is opened.
Result<> Mover::spawn(const mover::Order& order, const std::vector<Fd>& descriptors) {
  FdPair ends = TRY(make_packet_pair());
  process_ = TRY(open_pidfd(TRY(spawner::start(spawner::Program::kMover, ends.second))));
  TRY(send_note(ends.first, Note::of(Verb::kBegin, json::from(order)), numbers_of(descriptors),
                MSG_DONTWAIT));
  socket_ = Watch(core_.loop, std::move(ends.first));
  socket_.once(Watch::For::kRead, [self = shared_from_this()] { self->hear(); });
  return {};
}

void Mover::listen(Asked asked, Answer ended) {
  asked_ = std::move(asked);
  ended_ = std::move(ended);
}

void Mover::stop() {
  stopped_ = true;
  if (process_) syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
}

void Mover::hear() {
  auto delivery = mover::receive_note(socket_.fd(), MSG_DONTWAIT);
  if (!delivery && !failed_with(delivery, EAGAIN)) return end();
  socket_.once(Watch::For::kRead, [self = shared_from_this()] { self->hear(); });
  if (delivery && !stopped_ && !delivery->descriptors.empty()) take(std::move(*delivery));
}

void Mover::take(mover::Delivery delivery) {
  Note& note = delivery.note;
  std::vector<Fd> descriptors = std::move(delivery.descriptors);
  const auto socket = std::make_shared<Fd>(std::move(descriptors.front()));
  descriptors.erase(descriptors.begin());
  const Answer answer = [socket](const Result<json::Value>& content) {
    (void)send_note(*socket, Note::of(Verb::kEnd, content), {}, MSG_DONTWAIT);
  };
  if (note.verb == Verb::kEnd) return void(result_ = note.content());
  if (note.operation) {
    return core_.helper.perform(
        std::move(*note.operation),
        [answer](const Result<>& done) { answer(done.map([] { return json::Value(); })); },
        std::move(descriptors));
  }
  const auto content = note.content();
  // A copy, since it may call listen().
  if (const Asked asked = asked_; content && asked) asked(note.verb, *content, answer);
}

void Mover::end() {
  stop();
  has_ended_ = true;
  const MoverPtr self = shared_from_this();
  socket_ = {};
  process_.close();
  asked_ = {};
  if (const Answer ended = std::exchange(ended_, {})) ended(result_);
}

}  // namespace bobbin::daemon
