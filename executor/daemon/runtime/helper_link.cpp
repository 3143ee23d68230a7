#include "executor/daemon/runtime/helper_link.h"

#include <poll.h>
#include <unistd.h>

#include "common/packets.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/wire.h"
#include "executor/daemon/runtime/spawner.h"

namespace bobbin::daemon {
namespace {

constexpr int kMaxTries = 50;
constexpr int kPredecessorWaitMs = 5000;
constexpr int kReadyWaitMs = 60'000;
constexpr int kMostBusyChildren = kMaxRootChildren - 64;  // a child stays root for a moment after its answer

std::string pid_file() { return paths::daemon_directory() + "/helper.pid"; }

// An earlier daemon's helper works off its queue before it ends. A freeze from there must not overtake a
// thaw from this daemon.
void await_predecessor() {
  auto read = [](const std::string& path) { return read_path(path, 64).value_or(""); };
  const pid_t pid = parse_number<pid_t>(read(pid_file())).value_or(0);
  const auto process = open_pidfd(pid);
  if (!process || read(text("/proc/", pid, "/comm")) != "bobbin-helper\n") return;
  pollfd ended{process->get(), POLLIN, 0};
  poll(&ended, 1, kPredecessorWaitMs);
}

// Nothing at the end of the stream.
Result<std::optional<Reply>> receive_reply(const Fd& socket) {
  static std::array<char, kMaxReplyBytes> buffer;
  const std::string_view bytes = TRY(receive_despite_reset(socket, buffer, MSG_DONTWAIT)).bytes;
  if (bytes.empty()) return std::nullopt;
  return TRY(context(wire::decode<Reply>(bytes), "the helper's reply"));
}

}  // namespace

Result<> HelperLink::start() {
  await_predecessor();
  for (int tries = 0; tries < kMaxTries && !channel_ && !refusal_; ++tries) {
    TRY(spawn());
    pollfd ready{channel_.fd().get(), POLLIN, 0};
    if (poll(&ready, 1, kReadyWaitMs) <= 0)
      return fail("the helper was not ready within ", kReadyWaitMs / 1000, " s: is a user look-up hanging?");
    hear_channel();
  }
  if (refusal_) return Failure(*refusal_);
  if (!channel_)
    return fail(paths::internal_program("bobbin-helper"), " ends as soon as it starts: run `bobbin doctor`");
  return {};
}

Result<> HelperLink::spawn() {
  FdPair ends = TRY(make_packet_pair());
  const auto pid = spawner::start(spawner::Program::kHelper, ends.second, open_files_);
  if (!pid) return fail(Cause::kDenied, pid.error().message, "; run `bobbin doctor`");
  pid_ = *pid;
  if (const auto file = open_path(pid_file(), O_WRONLY | O_CREAT | O_TRUNC, 0600))
    (void)write_all(file->get(), text(pid_));
  refusal_.reset();
  awaiting_room_ = false;
  channel_ = Watch(loop_, std::move(ends.first));
  watch_channel();
  return {};
}

void HelperLink::watch_channel() {
  channel_.once(Watch::For::kRead, [this] {
    hear_channel();
    if (channel_) return watch_channel();
    log_line(refusal_ ? "the helper will not serve: " + refusal_->message
                      : "the helper has ended; the next request starts another");
    flush();
  });
}

void HelperLink::hear_channel() {
  while (channel_) {
    const auto heard = receive_reply(channel_.fd());
    if (failed_with(heard, EAGAIN)) return;
    if (!heard) refusal_ = heard.error();
    if (heard && *heard && (*heard)->error) refusal_ = (*heard)->error;
    if (!heard || !*heard) channel_ = {};
  }
}

void HelperLink::ask(Operation operation, std::vector<Fd> descriptors, Answered answered) {
  const uint64_t id = ++last_id_;
  const Manner manner = rights_of(operation).manner;
  const int tries = manner == Manner::kOnce ? 1 : kMaxTries;
  const bool forks = manner != Manner::kInline;
  pending_[id] = Pending{wire::encode(Request{id, std::move(operation)}),
                         std::move(descriptors),
                         tries,
                         std::move(answered),
                         {},
                         forks};
  (forks ? held_back_ : unsent_).push_back(id);
  let_on();
}

void HelperLink::let_on() {
  for (; !held_back_.empty() && busy_children_ < kMostBusyChildren; ++busy_children_) {
    unsent_.push_back(held_back_.front());
    held_back_.pop_front();
  }
  flush();
}

void HelperLink::perform(Operation operation, Done done, std::vector<Fd> descriptors) {
  ask(std::move(operation), std::move(descriptors), [done = std::move(done)](const Result<Reply>& result) {
    done(result.map([](const Reply& /*reply*/) {}));
  });
}

void HelperLink::flush() {
  while (!unsent_.empty() && !(channel_ && awaiting_room_)) {
    const uint64_t id = unsent_.front();
    auto sent = (channel_ ? Result<>() : spawn()).and_then([&] { return send(id, pending_.at(id)); });
    if (channel_ && failed_with(sent, EAGAIN)) {
      awaiting_room_ = true;
      return channel_.once(Watch::For::kWrite, [this] {
        awaiting_room_ = false;
        flush();
      });
    }
    unsent_.pop_front();
    if (!sent) loop_.post([this, id, error = sent.error()] { finish(id, Failure(error)); });
  }
}

// If the helper is dead, the reply socket simply closes, and hear_reply() deals with that.
Result<> HelperLink::send(uint64_t id, Pending& pending) {
  if (pending.packet.size() > kMaxRequestBytes)
    return fail(Cause::kInvalid, "the request to the helper is larger than ", kMaxRequestBytes, " bytes");
  FdPair reply = TRY(make_packet_pair());
  std::vector<int> numbers = numbers_of(pending.descriptors);
  numbers.insert(numbers.begin(), reply.second.get());
  const auto sent = send_bytes(channel_.fd(), pending.packet, numbers, MSG_DONTWAIT);
  if (!sent && !failed_with(sent, EPIPE) && !failed_with(sent, ECONNRESET)) return Failure(sent.error());
  if (--pending.tries_left == 0) pending.descriptors.clear();
  pending.reply = Watch(loop_, std::move(reply.first));
  pending.reply.once(Watch::For::kRead, [this, id] { hear_reply(id); });
  return {};
}

void HelperLink::hear_reply(uint64_t id) {
  Pending& pending = pending_.at(id);
  const auto heard = receive_reply(pending.reply.fd());
  if (failed_with(heard, EAGAIN))
    return pending.reply.once(Watch::For::kRead, [this, id] { hear_reply(id); });
  if (!heard) return finish(id, Failure(heard.error()));
  if (const auto& reply = *heard)
    return finish(id, reply->error ? Result<Reply>(Failure(*reply->error)) : *reply);
  hear_channel();
  if (refusal_) {
    finish(id, Failure(*refusal_));
  } else if (pending.tries_left == 0) {
    finish(id, fail(Cause::kInterrupted, "the helper ended before it answered"));
  } else {
    unsent_.push_back(id);
  }
  flush();
}

void HelperLink::finish(uint64_t id, const Result<Reply>& result) {
  const Answered answered = std::move(pending_.at(id).answered);
  if (pending_.at(id).takes_a_child) --busy_children_;
  pending_.erase(id);
  answered(result);
  if (!held_back_.empty()) let_on();
}

}  // namespace bobbin::daemon
