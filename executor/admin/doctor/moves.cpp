// Whether containers can be saved, restored and moved. CRIU can pass its own checks and still be too old for
// the kernel or the C library, so a canary is dumped and restored.
#include "executor/api/moves.h"

#include <netinet/in.h>
#include <unistd.h>

#include "common/paths.h"
#include "common/trusted_path.h"
#include "executor/admin/cluster.h"
#include "executor/admin/doctor/canary.h"
#include "executor/peers/tls.h"
#include "executor/tcp/tcp.h"

namespace bobbin::admin {
namespace {

constexpr const char* kCheckpoints = "checkpoints";
constexpr std::pair kOldestCriu{3, 19};
constexpr auto kUsualCrius = std::to_array({"/usr/sbin/criu", "/usr/local/sbin/criu"});
constexpr uint32_t kCriuLimitMs = 60'000;
constexpr uint32_t kPeerLimitMs = 10'000;

std::string set_up_checkpoints() { return fix::bobbin("setup --checkpoints"); }

Result<std::string> ask_criu(const std::string& criu, const Service& service) {
  TRY(open_trusted(criu, O_PATH));
  const Probe probe{kCheckpoints, "CRIU is asked for its version", kCanaryLimit};
  return context(run_probe(service, probe,
                           [&] {
                             return run_command({criu, "--version"}).value_or("");
                           }),
                 criu);
}

Result<> check_version(const std::string& criu, const Service& service) {
  const std::string version(keyed_line(TRY(ask_criu(criu, service)), "Version:").value_or(""));
  if (version.empty()) return fail(criu, " --version names no version");
  if (major_and_minor(version) < kOldestCriu)
    return fail(criu, " is version ", quote(version), ", which is too old");
  return {};
}

std::string replace_criu(const Node& node) {
  const std::string criu = node.config.criu();
  for (const char* other : kUsualCrius) {
    if (other != criu && check_version(other, node.service))
      return fix::set_key(node.config, "checkpoint.criu", other);
  }
  const std::string install = command_to_install("criu");
  return criu == kUsualCrius[0]
             ? install
             : text(install, " && ", fix::set_key(node.config, "checkpoint.criu", kUsualCrius[0]));
}

Findings check_criu(const Node& node) {
  if (const auto installed = check_installed(Module::kCheckpoint); !installed)
    return {
        {kCheckpoints, Status::kFail, installed.error().message, command_to_reinstall("bobbin-checkpoints")}};
  const std::string criu = node.config.criu();
  const auto good = check_version(criu, node.service);
  if (good) return {};
  // One that others could have altered is replaced: to make it root's would not make it sound.
  const bool untrusted = access(criu.c_str(), F_OK) == 0 && !open_trusted(criu, O_PATH);
  return {{kCheckpoints, Status::kFail,
           text("CRIU cannot dump and restore: ", good.error().message,
                untrusted ? "" : "; 3.19 or later is needed, which Debian 12 and Ubuntu 22.04 lack"),
           replace_criu(node)}};
}

Finding check_certificates(const Settings& settings) {
  if (const auto good = check_node_certificate(kRenewalDays); !good)
    return {"certificates", check_node_certificate(0) ? Status::kWarn : Status::kFail, good.error().message,
            set_up_checkpoints()};
  return {"certificates", Status::kOk,
          settings.listen ? text("other nodes may call on port ", settings.listen->port)
                          : "no port is open to other nodes"};
}

Result<> expect_to_hear(const Fd& link, std::string_view expected) {
  std::string heard(expected.size(), '\0');
  if (recv(link.get(), heard.data(), heard.size(), MSG_WAITALL) >= 0 && heard == expected) return {};
  return fail("the canary did not say ", quote(expected), " on its connection");
}

// The canary holds a deleted file and a connection, since a restore of either leans on how CRIU works inside.
// Only an init that really runs again can pass TERM on, and report how its job ended.
Result<Findings> checkpoint_canary(const Node& node, const std::string& user) {
  const Fd listener = TRY(listen_on({"127.0.0.1", 0}));
  sockaddr_in address{};
  socklen_t size = sizeof address;
  TRY(check(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname"));
  const timeval patience{kCanaryLimit.count(), 0};
  TRY(check(setsockopt(listener.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "setsockopt"));
  Canary canary(
      node, user,
      {"bash", "-c",
       "echo kept >gone; exec 4<gone 3<>/dev/tcp/127.0.0.1/$0; rm gone; echo ready >&3; read -r <&3; "
       "cat <&4 >&3; exec sleep 600",
       text(ntohs(address.sin_port))});
  canary.spec().isolation = Isolation::kMovable;
  TRY(canary.start_detached());
  const Fd link = TRY(own(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "hear from the canary"));
  TRY(expect_to_hear(link, "ready\n"));
  TRY(canary.daemon().call_for_container(api::moves_method("Checkpoint"),
                                         api::CheckpointParameters{canary.id(), false, kCriuLimitMs}));
  TRY(canary.daemon().call_for_container(api::moves_method("Restore"),
                                         api::RestoreParameters{canary.id(), kCriuLimitMs}));
  TRY(check(send(link.get(), "\n", 1, MSG_NOSIGNAL), "call the restored canary"));
  TRY(expect_to_hear(link, "kept\n"));
  const int32_t status = TRY(canary.call("Kill")).exit_status;
  if (status != kStatusTerminated) return fail("once restored, it answered TERM with status ", status);
  return Findings{{kCheckpoints, Status::kOk,
                   "CRIU dumped and restored a process, with a deleted file and a connection"}};
}

bool tracks_dirty_pages(const std::string& criu) {
  return run_command({criu, "check", "--no-default-config", "--feature=mem_dirty_track"}).has_value();
}

Result<> greet(const Node& node, const Address& peer) {
  const Probe probe{"peers", peer.str() + " is called", std::chrono::milliseconds(kPeerLimitMs)};
  const auto greeted = as_service<bool>(
      node, probe, [&] { return mover::greet(peer, kPeerLimitMs).map([] { return true; }); });
  return (failed_with(greeted, ETIMEDOUT) ? context(greeted, peer.str()) : greeted).map([](bool /*done*/) {});
}

Finding try_own_port(const Node& node, Address own) {
  if (own.host.empty()) own.host = "127.0.0.1";
  const auto greeted = greet(node, own);
  if (greeted) return {"peers", Status::kOk, text("this node answers on ", own.str(), ", over mutual TLS")};
  if (daemon_has_old_configuration())
    return {"peers", Status::kFail,
            "the daemon was started before relocate.listen was set: " + greeted.error().message,
            fix::restart_daemon()};
  return {"peers", Status::kFail,
          text("this node does not answer on its own port: ", greeted.error().message,
               "; if another program has that port, end it or name another in relocate.listen; see ",
               paths::daemon_log())};
}

}  // namespace

Findings check_moves(const Node& node) {
  if (!node.settings.checkpoints && !node.settings.listen) return {};
  if (!node.settings.checkpoints)
    return {{kCheckpoints, Status::kFail, "relocate.listen is set, and checkpoints are off",
             set_up_checkpoints()}};
  Findings findings = check_criu(node);
  findings.push_back(client::is_manager() ? check_certificates(node.settings)
                                          : Finding{"certificates", Status::kWarn,
                                                    "this user may not read them", fix::ask_as_root()});
  return findings;
}

Findings try_checkpoint(const Node& node, const std::string& user) {
  if (!node.settings.checkpoints)
    return {skipped(kCheckpoints, "they are off; `bobbin setup --checkpoints` turns them on")};
  const Probe probe{kCheckpoints, "a canary is saved and restored",
                    std::chrono::milliseconds(2 * kCriuLimitMs) + kCanaryLimit, Alone::kFinishes};
  auto found = as_service<Findings>(node, probe, [&] { return checkpoint_canary(node, user); });
  if (!found && found.error().message.find("CRIU") != std::string::npos)
    return {{kCheckpoints, Status::kFail,
             text("CRIU cannot dump and restore a canary, and may be too old for this kernel or C library: ",
                  found.error().message),
             replace_criu(node)}};
  if (!found) return {canary_failure(node, probe, found.error())};
  if (geteuid() == 0 && !tracks_dirty_pages(node.config.criu()))
    found->push_back({kCheckpoints, Status::kWarn,
                      "the kernel does not track dirty pages (CONFIG_MEM_SOFT_DIRTY): a live move stops the "
                      "job for all of its copy"});
  return std::move(*found);
}

Findings try_peers(const Node& node, const std::vector<Address>& peers) {
  if (!node.settings.checkpoints && !peers.empty())
    return {{"peers", Status::kFail,
             "this node is in no cluster: give `bobbin setup --join` another node's cluster.key"}};
  if (!node.settings.listen && peers.empty())
    return {skipped("peers", "this node does not listen, and no --peer is named")};
  Findings findings;
  if (node.settings.listen) findings.push_back(try_own_port(node, *node.settings.listen));
  for (const Address& peer : peers) {
    const auto greeted = greet(node, peer);
    findings.push_back(greeted
                           ? Finding{"peers", Status::kOk, peer.str() + " answers as a node of this cluster"}
                           : Finding{"peers", Status::kFail, greeted.error().message});
  }
  return findings;
}

}  // namespace bobbin::admin
