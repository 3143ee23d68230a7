#include "checkpoint/connections.h"

#include <nftables/libnftables.h>
#include <sys/random.h>
#include <unistd.h>

#include <memory>

#include "common/directory.h"
#include "common/paths.h"
#include "common/trusted_path.h"
#include "common/wire.h"

namespace bobbin::checkpoint {
namespace {

constexpr size_t kMaxSilenceBytes = 64 << 20;
constexpr int kCriusMark = 0xC114;  // on the packets by which CRIU brings a half-closed connection back

Result<> run_nftables(const std::string& commands) {
  const std::unique_ptr<nft_ctx, decltype(&nft_ctx_free)> nft(nft_ctx_new(NFT_CTX_DEFAULT), nft_ctx_free);
  if (!nft || nft_ctx_buffer_error(nft.get()) != 0) return fail("start nftables");
  if (nft_run_cmd_from_buffer(nft.get(), commands.c_str()) == 0) return {};
  const std::string said = nft_ctx_get_error_buffer(nft.get());
  return fail("nftables: ", printable(said.substr(0, said.find('\n'))));
}

std::string table_of(const Silence& silence) { return "table inet bobbin-" + silence.name; }

std::string removal_of(const Silence& silence) {
  return text("add ", table_of(silence), "\ndelete ", table_of(silence), "\n");
}

std::string rule_for(const Silence& silence, bool v6) {
  std::vector<std::string> flows;
  for (const Connection& each : silence.connections) {
    for (const auto& [from, to] : {std::pair{each.local, each.peer}, std::pair{each.peer, each.local}}) {
      if (from.is_v6() == v6)
        flows.push_back(text(from.address, " . ", from.port, " . ", to.address, " . ", to.port));
    }
  }
  const char* ip = v6 ? "ip6" : "ip";
  return flows.empty() ? ""
                       : text("meta mark != ", kCriusMark, " ", ip, " saddr . tcp sport . ", ip,
                              " daddr . tcp dport { ", join(flows, ", "), " } drop\n");
}

// Packets are dropped before connection tracking sees them.
Result<> make_table(const Silence& silence) {
  const std::string rules = rule_for(silence, false) + rule_for(silence, true);
  std::string chains;
  for (const char* hook : {"prerouting", "output"})
    chains += text("chain ", hook, " {\ntype filter hook ", hook, " priority raw;\n", rules, "}\n");
  return run_nftables(text(removal_of(silence), table_of(silence), " {\n", chains, "}\n"));
}

Result<Fd> open_directory() { return open_trusted(paths::images_directory(), kDirectory); }
std::string file_of(const ContainerId& id) { return text(kSilencePrefix, id); }

Result<std::vector<ContainerId>> silenced_containers() {
  std::vector<ContainerId> ids;
  for (const DirectoryEntry& entry : TRY(read_directory(TRY(open_directory())))) {
    const auto id = ContainerId::parse(entry.name.substr(kSilencePrefix.size()));
    if (id && entry.name.starts_with(kSilencePrefix)) ids.push_back(*id);
  }
  return ids;
}

// It is on disk, whole, before there is a table for it.
Result<> store(const Fd& directory, const ContainerId& id, const Silence& silence) {
  const Fd file =
      TRY(own(openat(directory.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600), "make a file"));
  TRY(write_all(file.get(), wire::encode(silence)));
  TRY(check(fsync(file.get()), "fsync"));
  TRY(check(linkat(AT_FDCWD, text("/proc/self/fd/", file.get()).c_str(), directory.get(), file_of(id).c_str(),
                   AT_SYMLINK_FOLLOW),
            "name a file"));
  return check(fsync(directory.get()), "fsync");
}

}  // namespace

Result<Silence> silence_for(std::vector<Connection> connections) {
  uint64_t number = 0;
  TRY(check(getrandom(&number, sizeof number, 0), "getrandom"));
  return Silence{text(number), std::move(connections)};
}

Result<> begin_silence(const ContainerId& id, const Silence& silence) {
  TRY(end_silence(id));
  if (silence.connections.empty()) return {};
  const Fd directory = TRY(open_directory());
  auto made = store(directory, id, silence).and_then([&] { return make_table(silence); });
  if (!made) unlinkat(directory.get(), file_of(id).c_str(), 0);
  return context(std::move(made), "hold back the job's packets");
}

Result<Silence> silence_of(const ContainerId& id) {
  const auto bytes = read_beneath(TRY(open_directory()), file_of(id), kMaxSilenceBytes);
  return failed_with(bytes, ENOENT) ? Silence{} : bytes.and_then(wire::decode<Silence>);
}

Result<> end_silence(const ContainerId& id) {
  const Silence silence = TRY(silence_of(id));
  if (silence.name.empty()) return {};
  TRY(context(run_nftables(removal_of(silence)), "let the job's packets through"));
  const Fd directory = TRY(open_directory());
  TRY(check(unlinkat(directory.get(), file_of(id).c_str(), 0), "delete ", file_of(id)));
  return check(fsync(directory.get()), "fsync");
}

Result<> renew_silence(const ContainerId& id) { return silence_of(id).and_then(make_table); }

Result<std::string> holder_of(const std::string& name) {
  for (const ContainerId& id : TRY(silenced_containers())) {
    if (!name.empty() && silence_of(id).value_or(Silence{}).name == name) return id.str();
  }
  return "";
}

Result<> renew_silences() {
  Result<> outcome;
  for (const ContainerId& id : TRY(silenced_containers())) {
    if (auto made = renew_silence(id); !made) outcome = context(std::move(made), id);
  }
  return outcome;
}

}  // namespace bobbin::checkpoint
