#include "tests/fuzz/mock_daemon.h"

#include <unistd.h>

#include <thread>

#include "common/packets.h"
#include "common/wire.h"
#include "executor/mover/streams.h"
#include "tests/fuzz/fuzz.h"

namespace bobbin::fuzz {
namespace {

using mover::Verb;

class MockDaemon {
 public:
  explicit MockDaemon(Answerer answerer) : answerer_(answerer) {}

  void serve(const Fd& socket) {
    while (auto delivery = mover::receive_note(socket)) {
      const mover::Note& question = delivery->note;
      const auto content = answer(question, std::span(delivery->descriptors).subspan(1));
      delivery->descriptors.resize(1);
      (void)mover::send_note(delivery->descriptors[0], mover::Note::of(question.verb, content));
    }
  }

 private:
  Result<json::Value> answer(const mover::Note& question, std::span<Fd> descriptors) {
    if (question.verb == Verb::kProgress) return {};
    if (question.verb == Verb::kEnd) return json::from(packets_in(std::exchange(worker_, {})).size());
    if (!question.operation || !std::holds_alternative<op::StartWorker>(*question.operation))
      return answerer_(question, descriptors);
    worker_ = std::move(descriptors[op::StartWorker::kOutput]);
    (void)send_packet(descriptors[op::StartWorker::kReport], finished_);
    return {};
  }

  Answerer answerer_;
  Fd worker_;
  const std::string finished_ = wire::encode(task::Report{});
};

}  // namespace

void answer_mover_with(Answerer answerer) {
  static bool started = false;
  if (std::exchange(started, true)) return;
  FdPair ends = must(make_packet_pair());
  must(check(dup2(ends.first.get(), STDIN_FILENO), "dup2"));
  std::thread([answerer, socket = std::move(ends.second)] { MockDaemon(answerer).serve(socket); }).detach();
}

size_t settle_mover() { return must(json::to<size_t>(must(mover::ask(Verb::kEnd)))); }

}  // namespace bobbin::fuzz
