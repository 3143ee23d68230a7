// The two ends of a connection between nodes.
#include "common/packets.h"
#include "executor/mover/streams.h"
#include "executor/mover/transfers.h"
#include "executor/peers/tls.h"
#include "executor/tasks/parcel.h"

namespace bobbin::mover {
namespace {

constexpr size_t kMaxGreetingBytes = 64 << 10;
constexpr uint32_t kMostPrecopies = 8;
constexpr uint64_t kSmallRoundBytes = 8 << 20;

class Sender {
 public:
  Sender(Link& link, Job job) : link_(link), job_(std::move(job)) {}

  Result<> run() {
    Stream files = TRY(Stream::of_worker(job_.user, {task::Pack{job_.files.roots, true}}));
    if (job_.precopy) TRY(precopy(files));
    TRY(ask(Verb::kFreeze, {}, &link_));
    TRY(send_round(files, true));
    return link_.send(TRY(ask(Verb::kHandOver)));
  }

 private:
  // Until what is left is small, or shrinks by less than a tenth.
  Result<> precopy(Stream& files) {
    for (uint64_t before = UINT64_MAX; relay_.rounds() < kMostPrecopies;) {
      const uint64_t start = link_.bytes();
      TRY(send_round(files, false));
      const uint64_t size = link_.bytes() - start;
      if (size < kSmallRoundBytes || size > before / 10 * 9) break;
      before = size;
    }
    return {};
  }

  // The files go while CRIU is at work.
  Result<> send_round(Stream& files, bool last) {
    const ContainerId id = TRY(ContainerId::parse(job_.id));
    const ContainerId name = TRY(ContainerId::parse(job_.name));
    std::optional<Stream> images;
    if (!job_.files_only)
      images = TRY(
          Stream::of_helper(op::Dump{id, {name, relay_.rounds()}, last, op::DumpFor::kMove, job_.outside}));
    TRY(link_.send(json::from(RoundStart{last})));
    const std::string_view end = last ? parcel::kEnd : parcel::kEndOfPass;
    (void)send_packet(files.socket(), end);
    TRY(relay_.send(files, end));
    if (images) TRY(relay_.send(*images));
    TRY(link_.receive(kMaxGreetingBytes));
    relay_.count_round();
    return {};
  }

  Link& link_;
  Job job_;
  Relay relay_{link_};
};

Result<> receive_rounds(Link& link, const Job& job) {
  const ContainerId id = TRY(ContainerId::parse(job.id));
  const ContainerId name = TRY(ContainerId::parse(job.name));
  TRY(perform(op::MakeDirectories{job.user, job.given_directories}));
  Stream files = TRY(Stream::of_worker(job.user, {job.files}));
  TRY(link.send(json::from(Ready{job.files_only})));
  Relay relay(link);
  for (RoundStart round; !round.last; relay.count_round()) {
    round = TRY(json::to<RoundStart>(TRY(link.receive(kMaxGreetingBytes))));
    std::optional<Stream> images;
    if (!job.files_only)
      images = TRY(Stream::of_helper(op::ReceiveDump{id, job.user, {name, relay.rounds()}}));
    TRY(relay.receive(files));
    if (images) TRY(relay.receive(*images).and_then([&] { return images->finish(); }));
    if (round.last) TRY(files.finish());
    TRY(link.send({}));
  }
  return {};
}

Result<json::Value> speak(Link& link, const Greeting& greeting) {
  TRY(link.send(json::from(greeting)));
  json::Value reply = TRY(link.receive());
  if (!greeting.pull) return reply;
  const json::Value job =
      TRY(ask(Verb::kAccept, json::from(Offer{greeting.pull->name, std::move(reply)}), &link));
  if (job.is_null()) return job;
  TRY(receive_rounds(link, TRY(json::to<Job>(job))));
  return ask(Verb::kGo, TRY(link.receive(kMaxGreetingBytes)));
}

Result<json::Value> listen(TlsLink& link) {
  const json::Value said = TRY(link.receive(kMaxGreetingBytes));
  const auto version = json::to<uint32_t>(said["version"]).value_or(0);
  if (version != kProtocolVersion)
    return fail(Cause::kInvalid, "it speaks version ", kProtocolVersion, " of the protocol, not ", version,
                ": install one release on both");
  const Greeting greeting = TRY(json::to<Greeting>(said));
  TRY(link.send(TRY(ask(Verb::kGreeted, json::from(Caller{link.peer_host(), greeting}), &link))));
  if (!greeting.pull) return json::Value();
  // A target that hangs up now needs nothing more, or has given up.
  if (const auto ready = link.receive(kMaxGreetingBytes))
    TRY(Sender(link, TRY(json::to<Job>(TRY(ask(Verb::kBegin, *ready, &link))))).run());
  return json::Value();
}

Result<json::Value> passing_on_failure(Link& link, Result<json::Value> result) {
  if (!result) link.send_failure(result.error());
  return result;
}

}  // namespace

Result<json::Value> call(const Order& order) {
  TlsLink link = TRY(TlsLink::connect(TRY(Address::parse(order.peer)), order.timeout_ms));
  return passing_on_failure(link, speak(link, order.greeting));
}

Result<json::Value> serve(const Order& order, Fd socket) {
  TlsLink link = TRY(TlsLink::accept(std::move(socket), order.timeout_ms));
  return passing_on_failure(link, listen(link));
}

}  // namespace bobbin::mover
