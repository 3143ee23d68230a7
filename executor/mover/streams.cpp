#include "executor/mover/streams.h"

#include <poll.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/packets.h"
#include "executor/api/sealed.h"
#include "executor/tasks/report.h"

namespace bobbin::mover {
namespace {

constexpr int64_t kReportIntervalMs = 200;

const Fd& daemon() {
  static const Fd socket(STDIN_FILENO);
  return socket;
}

// Returns the socket for the answer.
Result<Fd> put(const Note& question, std::vector<int> descriptors = {}) {
  FdPair answer = TRY(make_packet_pair());
  descriptors.insert(descriptors.begin(), answer.second.get());
  TRY(send_note(daemon(), question, std::move(descriptors)));
  return std::move(answer.first);
}

Result<Fd> put_to_helper(Operation operation, std::vector<int> descriptors) {
  return put({Verb::kHelper, "null", {}, std::move(operation)}, std::move(descriptors));
}

Result<json::Value> hear(const Fd& answer) { return TRY(receive_note(answer)).note.content(); }

// What is left to read on a link that has ended is the reason, if there is one.
Result<> await(const Fd& socket, Link& link) {
  std::array<pollfd, 2> watched{{{socket.get(), POLLIN, 0}, {link.watched(), POLLRDHUP, 0}}};
  TRY(check(poll(watched.data(), watched.size(), -1), "poll"));
  while (watched[0].revents == 0) TRY(link.receive());
  return {};
}

// A stream whose neighbour has failed only sees it go.
bool is_consequence(const Error& error) { return error.number == EPIPE || error.number == ECONNRESET; }

}  // namespace

Result<json::Value> ask(Verb verb, const json::Value& content, Link* link) {
  const Fd answer = TRY(put(Note::of(verb, content)));
  if (link != nullptr) TRY(await(answer, *link));
  return hear(answer);
}

void tell(Verb verb, const Result<json::Value>& content) { (void)put(Note::of(verb, content)); }

Result<> perform(Operation operation) {
  TRY(hear(TRY(put_to_helper(std::move(operation), {}))));
  return {};
}

Result<Stream> Stream::of_helper(Operation operation) {
  FdPair ends = TRY(make_packet_pair());
  Fd answer = TRY(put_to_helper(std::move(operation), {ends.second.get()}));
  Stream stream(std::move(ends.first));
  stream.workers_.push_back({std::move(answer)});
  return stream;
}

Result<Stream> Stream::of_worker(const std::string& user, const task::Task& work) {
  FdPair ends = TRY(make_packet_pair());
  FdPair report = TRY(make_packet_pair());
  const Fd task_file = TRY(seal(work));
  const Fd null = TRY(open_path("/dev/null", O_WRONLY));
  TRY(hear(TRY(put_to_helper(op::StartWorker{user},
                             {task_file.get(), ends.second.get(), null.get(), report.second.get()}))));
  Stream stream(std::move(ends.first));
  stream.workers_.push_back({std::move(report.first), false});
  return stream;
}

Result<Stream> Stream::through(Stream stream, op::Cargo cargo) {
  FdPair ends = TRY(make_packet_pair());
  const bool unseal = cargo.unseal;
  std::vector<int> descriptors = {stream.socket_.get(), ends.second.get()};
  if (unseal) std::swap(descriptors[0], descriptors[1]);
  Fd answer = TRY(put_to_helper(std::move(cargo), descriptors));
  stream.workers_.insert(unseal ? stream.workers_.begin() : stream.workers_.end(), {std::move(answer)});
  stream.socket_ = std::move(ends.first);
  return stream;
}

Result<> Stream::finish() {
  socket_.close();
  Result<> first;
  for (const Worker& worker : std::exchange(workers_, {})) {
    auto ended = worker.is_helper ? hear(worker.answer).map([](const auto& /*null*/) {})
                                  : task::receive_report(worker.answer);
    if (!ended && (first || is_consequence(first.error()))) first = std::move(ended);
  }
  return first;
}

Result<> Relay::send(Stream& stream, std::string_view last) {
  std::vector<char> buffer(kMaxSealedBytes);
  while (true) {
    TRY(await(stream.socket(), link_));
    const std::string_view packet = receive_packet(stream.socket(), buffer).value_or("");
    if (packet.empty()) TRY(stream.finish());
    if (packet.empty() && !last.empty())
      return fail(Cause::kInterrupted, "the worker ended before it had finished");
    TRY(link_.send_data(packet));
    report(false);
    if (packet == last) return last.empty() ? Result<>() : link_.send_data("");
  }
}

Result<> Relay::receive(Stream& stream) {
  while (true) {
    const std::string_view packet = TRY(link_.receive_data());
    if (packet.empty()) return {};
    if (!send_packet(stream.socket(), packet)) {
      TRY(stream.finish());
      return fail(Cause::kInvalid,
                  "the checkpoint is refused: it was altered, and frames follow a stream's last");
    }
    report(false);
  }
}

void Relay::count_round() {
  ++rounds_;
  report(true);
}

void Relay::report(bool now) {
  if (!now && now_ms() < reported_ms_ + kReportIntervalMs) return;
  reported_ms_ = now_ms();
  tell(Verb::kProgress, json::from(Tally{rounds_, link_.bytes()}));
}

}  // namespace bobbin::mover
