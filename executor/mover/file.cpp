// A checkpoint file: its first line, a FileHeader, and sealed streams of the context, the files and the
// images.
#include <unistd.h>

#include <future>

#include "common/packets.h"
#include "executor/mover/streams.h"
#include "executor/mover/transfers.h"

namespace bobbin::mover {
namespace {

constexpr size_t kMaxHeaderBytes = 4 << 10;
enum CargoRound : uint8_t { kContext, kFiles };

void write_packets(Fd socket,
                   std::string_view bytes) {  // NOLINT(performance-unnecessary-value-param): it closes it
  while (!bytes.empty() && send_packet(socket, bytes.substr(0, kMaxFrameBytes)))
    bytes.remove_prefix(std::min(bytes.size(), kMaxFrameBytes));
}

std::string read_packets(Fd socket) {  // NOLINT(performance-unnecessary-value-param): it closes it
  std::vector<char> buffer(kMaxFrameBytes);
  std::string all;
  while (all.size() < kMaxMessageBytes) {
    const std::string_view packet = receive_packet(socket, buffer).value_or("");
    if (packet.empty()) break;
    all += packet;
  }
  return all;
}

// The context may be larger than a socket holds, so a thread is at the helper's other side.
Result<> write_context(Relay& relay, const op::Cargo& cargo, const FileContext& context) {
  const std::string bytes = json::print(json::from(context));
  FdPair ends = TRY(make_packet_pair());
  const auto writer = std::async(std::launch::async, write_packets, std::move(ends.first), bytes);
  Stream sealed = TRY(Stream::through(Stream(std::move(ends.second)), cargo));
  return relay.send(sealed);
}

Result<FileContext> read_context(Relay& relay, const op::Cargo& cargo) {
  FdPair ends = TRY(make_packet_pair());
  auto reader = std::async(std::launch::async, read_packets, std::move(ends.first));
  Stream sealed = TRY(Stream::through(Stream(std::move(ends.second)), cargo));
  TRY(relay.receive(sealed));
  TRY(sealed.finish());
  return json::parse_as<FileContext>(reader.get());
}

Result<> read_files(Relay& relay, const Job& job, const op::Cargo& cargo) {
  Stream files = TRY(Stream::through(TRY(Stream::of_worker(job.user, {job.files})), cargo));
  TRY(relay.receive(files));
  return files.finish();
}

// Written one way only, so that no byte of it can change unnoticed.
Result<FileHeader> read_header(Link& link) {
  const uint64_t start = link.bytes();
  const json::Value read = link.receive(kMaxHeaderBytes).value_or(json::Value());
  auto header = json::to<FileHeader>(read, json::Unknown::kRefuse);
  const std::string written = json::print(json::from(header.value_or(FileHeader())));
  if (header && ContainerId::parse(header->name) && json::print(read) == written &&
      link.bytes() - start == 5 + written.size())
    return header;
  return fail(Cause::kInvalid, "the checkpoint is refused: its header was altered or is cut short");
}

// The helper closes the stream without a word, once CRIU is done.
Result<json::Value> rehearse(const op::Dump& dump) {
  TRY(ask(Verb::kFreeze));
  Stream images = TRY(Stream::of_helper(dump));
  std::array<char, 1> nothing{};
  (void)receive_packet(images.socket(), nothing);
  return images.finish().map([] { return json::Value(); });
}

}  // namespace

Result<json::Value> save(const Order& order, std::vector<Fd> files) {
  const Job& job = order.job;
  const ContainerId id = TRY(ContainerId::parse(job.id));
  const ContainerId name = TRY(ContainerId::parse(job.name));
  if (job.only_check) return rehearse({id, {name, 0}, true, op::DumpFor::kCheck, job.outside});
  FileLink link = TRY(FileLink::to_write(std::move(files)));
  Relay relay(link);
  TRY(link.send(json::from(FileHeader{job.name, job.user})));
  TRY(write_context(relay, {job.user, {name, kContext}}, order.context));
  TRY(ask(Verb::kFreeze));
  Stream images = TRY(Stream::of_helper(op::Dump{id, {name, 0}, true, op::DumpFor::kFile, job.outside}));
  if (order.context.has_files) {
    Stream packed = TRY(Stream::through(TRY(Stream::of_worker(job.user, {task::Pack{job.files.roots}})),
                                        {job.user, {name, kFiles}}));
    TRY(relay.send(packed));
  }
  TRY(relay.send(images));
  relay.count_round();
  TRY(link.sync());
  if (job.flushes) sync();
  return ask(Verb::kHandOver);
}

Result<json::Value> load(std::vector<Fd> files) {
  FileLink link = TRY(FileLink::to_read(std::move(files)));
  Relay relay(link);
  const FileHeader header = TRY(read_header(link));
  const ContainerId name = TRY(ContainerId::parse(header.name));
  FileContext context = TRY(read_context(relay, {header.user, {name, kContext}, true}));
  Job job = TRY(
      json::to<Job>(TRY(ask(Verb::kAccept, json::from(Offer{header.name, std::move(context.passport)})))));
  const ContainerId id = TRY(ContainerId::parse(job.id));
  TRY(perform(op::MakeDirectories{job.user, job.given_directories}));
  job.files.reads_parcel = context.has_files;
  TRY(context.has_files ? read_files(relay, job, {job.user, {name, kFiles}, true})
                        : TRY(Stream::of_worker(job.user, {job.files})).finish());
  Stream images = TRY(Stream::of_helper(op::ReceiveDump{id, job.user, {name, 0}}));
  TRY(relay.receive(images));
  TRY(images.finish());
  TRY(link.expect_end());
  relay.count_round();
  return ask(Verb::kGo, json::from(Go{}));
}

}  // namespace bobbin::mover
