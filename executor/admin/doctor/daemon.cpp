// The daemon, its database, and the containers that the database has lost.
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <set>

#include "common/clock.h"
#include "common/directory.h"
#include "common/paths.h"
#include "executor/admin/doctor/fixes.h"
#include "executor/admin/doctor/probe.h"
#include "executor/admin/records.h"
#include "executor/api/managers_socket.h"
#include "executor/client/client.h"
#include "executor/client/start_protocol.h"
#include "executor/tcp/tcp.h"

namespace bobbin::admin {
namespace {

constexpr const char* kDaemon = "daemon";
constexpr auto kAnswerLimit = std::chrono::seconds(5);
constexpr auto kStartLimit = std::chrono::seconds(70);  // the daemon gives its helper a minute
constexpr auto kReadingLimit = std::chrono::seconds(30);

struct Running {
  std::string id;
  cgroups::Place cgroup;
  bool frozen = false;
};

std::string database_path() { return paths::daemon_directory() + "/state.db"; }

Result<Running> read_running(const Node& node, const std::string& id) {
  const cgroups::Place cgroup =
      TRY(recorded_cgroup(node.layout, node.service, TRY(ContainerId::parse(id))).place);
  const cgroups::Events events = TRY(TRY(cgroup.open()).events());
  if (!events.populated) return fail("it has ended");
  return Running{id, cgroup, events.frozen};
}

// By the helper's records, which only root can read.
std::vector<std::string> recorded_ids() {
  std::vector<std::string> ids;
  const auto records = open_path(paths::helper_directory(), kDirectory).and_then(read_directory);
  for (const DirectoryEntry& each : records.value_or(std::vector<DirectoryEntry>())) ids.push_back(each.name);
  return ids;
}

std::vector<Running> running_among(const Node& node, const std::vector<std::string>& ids) {
  std::vector<Running> running;
  for (const std::string& id : ids) {
    if (auto found = read_running(node, id)) running.push_back(std::move(*found));
  }
  return running;
}

// The whole directory goes aside, since a new daemon deletes the checkpoints and status files that it does
// not know. No one could resume a paused job afterwards; but one that is in a move may already run elsewhere.
Finding set_database_aside(const Node& node, const std::string& damage) {
  const std::string message = text(database_path(), " is damaged (", damage, ")");
  if (geteuid() != 0) return {"database", Status::kFail, message, fix::ask_as_root()};
  const std::string aside = text(paths::daemon_directory(), ".damaged-", now_ms());
  std::vector<std::string> commands = {
      fix::bobbin("daemon stop"),
      text("mv -T ", shell_word(paths::daemon_directory()), " ", shell_word(aside)),
      fix::bobbin("daemon stop"),  // a client may have started another before the directory went
      fix::set_up()};
  if (const std::string socket = paths::daemon_directory() + "/start.sock"; access(socket.c_str(), F_OK) == 0)
    commands.push_back(
        text("mv -T ", shell_word(aside + "/start.sock"), " ", shell_word(socket)));  // systemd's
  const auto running = running_among(node, recorded_ids());
  for (const Running& each : running) {
    if (each.frozen && access(text(paths::images_directory(), "/", each.id).c_str(), F_OK) < 0)
      commands.push_back(fix::write_cgroup(each.cgroup, "cgroup.freeze", "0"));
  }
  return {"database", Status::kFail,
          text(message,
               ": a new one forgets every container, and queued ones must be submitted again. Files, logs "
               "and checkpoints are kept",
               running.empty() ? ""
                               : text(", and the ", running.size(),
                                      " that are running or paused run to their end, unmanaged")),
          join(commands, " && ")};
}

// Returns what is wrong with it, if anything is.
Result<std::string> find_damage() {
  sqlite3* opened = nullptr;
  int code = sqlite3_open_v2(database_path().c_str(), &opened, SQLITE_OPEN_READONLY, nullptr);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)> database(opened, sqlite3_close_v2);
  std::string verdict;
  const auto keep = [](void* kept, int /*columns*/, char** values, char** /*names*/) {
    *static_cast<std::string*>(kept) = values[0] != nullptr ? values[0] : "";
    return 0;
  };
  if (code == SQLITE_OK) code = sqlite3_busy_timeout(opened, 1000);
  if (code == SQLITE_OK) code = sqlite3_exec(opened, "PRAGMA integrity_check(1)", keep, &verdict, nullptr);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return sqlite3_errstr(code);
  if (code != SQLITE_OK) return fail("read ", database_path(), ": ", sqlite3_errmsg(opened));
  return verdict == "ok" ? "" : join(split(verdict, '\n'), " ");
}

// In the words of SQLite.
bool tells_of_damage(const std::string& message) {
  const auto signs = std::to_array<std::string>({"file is not a database", "is malformed", "no such table"});
  const size_t at = message.find(database_path() + ": ");
  return at != std::string::npos && std::ranges::any_of(signs, [&](const std::string& sign) {
           return message.find(sign, at) != std::string::npos;
         });
}

Result<api::DaemonReply> ask_daemon(client::OnDemand on_demand) {
  return client::Client(on_demand).call<api::DaemonReply>("GetDaemon", api::Nothing{});
}

Result<Findings> judge_daemon(client::OnDemand on_demand) {
  const api::DaemonReply daemon = TRY(ask_daemon(on_demand));
  if ((access(paths::daemon_lock().c_str(), F_OK) < 0 || access(database_path().c_str(), F_OK) < 0) &&
      errno == ENOENT)
    return Findings{{kDaemon, Status::kFail,
                     text("running, pid ", daemon.pid, ", but its files in ", paths::daemon_directory(),
                          " have been deleted"),
                     fix::restart_daemon()}};
  if (daemon.version != paths::kVersion)
    return Findings{{kDaemon, Status::kWarn,
                     text("version ", daemon.version, " is running, but ", paths::kVersion, " is installed"),
                     fix::restart_daemon()}};
  for (const std::string_view name : {std::string_view(paths::kSocketName), varlink::kManagersSocketName}) {
    const std::string socket = text(paths::run_directory(), "/", name);
    if (client::is_manager() && access(socket.c_str(), W_OK) < 0)
      return Findings{{kDaemon, Status::kFail,
                       text("running, pid ", daemon.pid, ", but ", socket, ": ", std::strerror(errno)),
                       fix::restart_daemon()}};
  }
  if (Findings outside = check_domain_of_daemon(daemon.pid); !outside.empty()) return outside;
  if (daemon_has_old_configuration())
    return Findings{{kDaemon, Status::kWarn,
                     text("running, pid ", daemon.pid, ", but ", paths::config_file(),
                          " has changed since it read [bobbin]"),
                     fix::restart_daemon()}};
  return Findings{{kDaemon, Status::kOk, text("running, pid ", daemon.pid)}};
}

// A daemon is ready only once its helper is, so starting it proves the helper too.
Findings start_and_judge(const Node& node) {
  if (!client::is_manager())
    return {{kDaemon, Status::kWarn, "not running, and this user may not start it", fix::ask_as_root()}};
  auto found = as_service<Findings>(node, {kDaemon, "it is started", kStartLimit},
                                    [] { return judge_daemon(client::OnDemand::kYes); });
  if (found) return std::move(*found);
  if (tells_of_damage(found.error().message)) return {set_database_aside(node, found.error().message)};
  if (failed_with(found, kAnotherDaemon))
    return {{kDaemon, Status::kFail, text("it is running, but has no socket in ", paths::run_directory()),
             fix::restart_daemon()}};
  return {{kDaemon, Status::kFail,
           text("it does not start: ", found.error().message, "; see ", paths::daemon_log())}};
}

Result<bool> serves_metrics(const Address& address) {
  constexpr size_t kMaxPageBytes = 1 << 20;
  const Fd socket = TRY(connect_to(address));
  TRY(write_all(socket.get(), "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"));
  return TRY(read_all(socket, kMaxPageBytes)).find("bobbin_build_info") != std::string::npos;
}

}  // namespace

// It makes its socket when it starts.
bool daemon_has_old_configuration() {
  struct stat config {};
  struct stat socket {};
  return stat(paths::config_file().c_str(), &config) == 0 &&
         lstat(text(paths::run_directory(), "/", paths::kSocketName).c_str(), &socket) == 0 &&
         std::pair(config.st_mtim.tv_sec, config.st_mtim.tv_nsec) >
             std::pair(socket.st_mtim.tv_sec, socket.st_mtim.tv_nsec);
}

Findings check_database(const Node& node) {
  if (access(database_path().c_str(), F_OK) < 0) return {};
  const auto damage = as_service<std::string>(node, {"database", "it is read", kReadingLimit}, find_damage);
  if (!damage) return {{"database", Status::kWarn, "it could not be checked: " + damage.error().message}};
  return {damage->empty() ? Finding{"database", Status::kOk, database_path() + " is whole"}
                          : set_database_aside(node, *damage)};
}

Findings check_daemon(const Node& node) {
  auto found = as_service<Findings>(node, {kDaemon, "it is called", kAnswerLimit},
                                    [] { return judge_daemon(client::OnDemand::kNo); });
  if (found) return std::move(*found);
  if (failed_with(found, ENOENT) || failed_with(found, ECONNREFUSED)) return start_and_judge(node);
  if (failed_with(found, ETIMEDOUT))
    return {{kDaemon, Status::kFail, text("it is running, but gives ", found.error().message),
             fix::restart_daemon()}};
  return {{kDaemon, Status::kFail, found.error().message}};
}

Findings check_metrics(const Node& node) {
  if (!node.settings.metrics) return {};
  const Address& address = *node.settings.metrics;
  const auto served = as_service<bool>(node, {"metrics", "they are read", kAnswerLimit},
                                       [&] { return serves_metrics(address); });
  if (served.value_or(false)) return {{"metrics", Status::kOk, "they are served on " + address.str()}};
  return {{"metrics", Status::kWarn,
           text("they are not served on ", address.str(), " (",
                served ? "another program answers there" : served.error().message,
                "): free the port, or change metrics.listen")}};
}

// The daemon is asked after the records are read, so that a launch in between is not taken for one.
Findings check_strays(const Node& node) {
  using Ids = std::vector<std::string>;
  Ids ids = recorded_ids();
  if (ids.empty()) return {};
  const auto listed =
      as_service<Ids>(node, {"containers", "they are listed", kReadingLimit}, []() -> Result<Ids> {
        Ids all;
        for (const auto& each :
             TRY(client::Client().call<api::ListReply>("List", api::ListParameters{})).containers)
          all.push_back(each.id);
        return all;
      });
  if (!listed)
    return {{"containers", Status::kWarn, "the daemon does not list them: " + listed.error().message}};
  const std::set<std::string> known(listed->begin(), listed->end());
  std::erase_if(ids, [&](const std::string& id) { return known.contains(id); });
  Findings findings;
  for (const Running& stray : running_among(node, ids)) {
    const std::string lost = ", but the daemon's database does not have it: ";
    // One that is in a move may already run elsewhere.
    const bool is_stranded =
        stray.frozen && access(text(paths::images_directory(), "/", stray.id).c_str(), F_OK) < 0;
    if (is_stranded) {
      findings.push_back({"containers", Status::kFail,
                          text(stray.id, " is paused", lost, "no one would resume it"),
                          fix::write_cgroup(stray.cgroup, "cgroup.freeze", "0")});
      continue;
    }
    findings.push_back({"containers", Status::kWarn,
                        text(stray.id, " is ", stray.frozen ? "frozen" : "running", lost,
                             "let it finish, or kill it; "
                             "`bobbin gc` then removes what it leaves"),
                        fix::write_cgroup(stray.cgroup, "cgroup.kill", "1")});
  }
  return findings;
}

}  // namespace bobbin::admin
