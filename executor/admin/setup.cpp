// bobbin setup: brings a node to the state that files.h describes, and says what it changed.
#include <unistd.h>

#include <filesystem>

#include "common/directory.h"
#include "common/paths.h"
#include "common/trusted_path.h"
#include "executor/accounts/command.h"
#include "executor/admin/admin.h"
#include "executor/admin/cluster.h"
#include "executor/admin/config_edit.h"
#include "executor/admin/doctor/doctor.h"
#include "executor/admin/files.h"
#include "executor/admin/hierarchies.h"
#include "executor/admin/swap.h"
#include "executor/client/client.h"
#include "executor/output/output.h"

namespace bobbin::admin {
namespace {

namespace fs = std::filesystem;

struct Summary {
  std::string service_user;
  std::string configuration;
  bool changed = false;
  std::vector<std::string> changes;
  BOBBIN_FIELDS(service_user, configuration, changed, changes)
};

Result<> make_parents(const std::string& path) {
  std::error_code error;
  fs::create_directories(split_path(path).parent, error);
  return error ? fail("make the directories above ", path, ": ", error.message()) : Result<>();
}

class Setup {
 public:
  Result<Summary> run(const SetupRequest& request) {
    const std::string before = TRY(read_config());
    TRY(context(Config::parse(before), paths::config_file()));
    const std::string wanted = TRY(with_move_keys(before, request));
    const Config config = TRY(Config::parse(wanted));
    const auto settings = TRY(Settings::from(config));
    const auto configured_user = config.get(kBobbinSection, "service.user");
    const std::string user = request.service_user.value_or(configured_user.value_or("bobbin"));
    if (configured_user && user != *configured_user) TRY(check_idle(*configured_user));
    const auto group = config.get(kTopSection, kGroupKey);
    if (TRY(make_account_if_missing(user, group))) changes_.push_back("made the account " + user);
    const Service service = TRY(look_up_service(user, group));
    if (TRY(make_account_if_missing(settings.cache_user, std::nullopt)))
      changes_.push_back("made the account " + settings.cache_user);
    TRY(check_cache_account(settings.cache_user, service));
    if (settings.checkpoints) {
      for (auto& change : TRY(prepare_cluster(request.join))) changes_.push_back(std::move(change));
    }
    TRY(write_config(before, TRY(with_required_keys(wanted, service.user, service.group)), service));
    TRY(hand_over_state(service));
    for (const Expectation& expected : expected_files(service, settings)) TRY(apply(expected));
    for (auto& change : TRY(prepare_hierarchies(config, service))) changes_.push_back(std::move(change));
    if (request.swap_bytes) TRY(context(add_swap(config, service, *request.swap_bytes, changes_), "--swap"));
    if (request.no_swap) TRY(context(remove_swap(config, changes_), "--no-swap"));
    if (request.listen) TRY(open_the_port(wanted != before));
    return Summary{user, paths::config_file(), !changes_.empty(), changes_};
  }

 private:
  // A file that someone else could have written is not made root's behind the operator's back.
  static Result<std::string> read_config() {
    TRY(make_parents(paths::config_file()));
    if (access(paths::config_file().c_str(), F_OK) == 0)
      return read_all(TRY(open_trusted(paths::config_file(), O_RDONLY)), kMaxConfigBytes);
    TRY(open_trusted(paths::kConfigDirectory, kDirectory));
    return std::string(starter_config());
  }

  static Result<std::string> with_move_keys(std::string content, const SetupRequest& request) {
    if (request.listen) TRY(context(Address::parse_own(*request.listen), "--listen"));
    if (request.listen) content = TRY(with_bobbin_key(content, "relocate.listen", *request.listen));
    if (!request.checkpoints && !request.join && !request.listen) return content;
    TRY(check_installed(Module::kCheckpoint));
    return with_bobbin_key(content, "checkpoint.enabled", "true");
  }

  // The daemon reads the address when it starts, and no client need come to start it. Containers keep
  // running.
  Result<> open_the_port(bool changed) {
    if (!changed && !client::daemon_is_down(client::connect_to_daemon())) return {};
    for (const char* verb : {"stop", "start"}) TRY(run_command({paths::program("bobbin"), "daemon", verb}));
    changes_.emplace_back("started the daemon, to listen for other nodes");
    return {};
  }

  // Monitors run as the old account, and could not report to a daemon of the new one.
  static Result<> check_idle(const std::string& old_user) {
    std::error_code error;
    if (!client::daemon_is_down(client::connect_to_daemon()))
      return fail("the daemon is running as ", old_user, ": run `bobbin daemon stop` first");
    if (!fs::is_empty(paths::helper_directory(), error) && !error)
      return fail("containers are running under ", old_user, ": end those that `bobbin ps` lists first");
    return {};
  }

  Result<> write_config(const std::string& before, const std::string& after, const Service& service) {
    std::error_code error;
    const std::string path = fs::weakly_canonical(paths::config_file(), error);
    struct stat old {};
    const mode_t mode = stat(path.c_str(), &old) == 0 ? (old.st_mode & 0644) | 0440 : 0644;
    if (after != before) {
      TRY(replace_file(path, after));
      changes_.push_back("wrote its settings into " + path);
    }
    return apply({path, false, 0, service.group_id, mode});
  }

  Result<> apply(const Expectation& expected) {
    const char* path = expected.path.c_str();
    TRY(make_parents(expected.path));
    const bool made = expected.directory && mkdir(path, 0700) == 0;
    const Fd file = TRY(open_for_change(expected));
    if (TRY(apply_label(file, expected)) && !made) changes_.push_back(text("labelled ", path));
    const struct stat status = TRY(file.status());
    if (status.st_uid == expected.uid && status.st_gid == expected.gid &&
        (status.st_mode & ALLPERMS) == expected.mode && !made)
      return {};
    TRY(check(fchown(file.get(), expected.uid, expected.gid), "chown ", path));
    TRY(check(fchmod(file.get(), expected.mode), "chmod ", path));
    changes_.push_back(text(made ? "made " : "set the owner and mode of ", path));
    return {};
  }

  // Nothing becomes setuid in a place where others could have put it.
  static Result<Fd> open_for_change(const Expectation& expected) {
    const auto [parent, name] = split_path(expected.path);
    const int flags = O_NOFOLLOW | (expected.directory ? kDirectory : O_RDONLY);
    const auto above = open_trusted(parent, kDirectory);
    if (!above && expected.uid == 0) return Failure(above.error());
    Fd file = TRY(open_path(expected.path, above ? flags & ~O_NOFOLLOW : flags));
    TRY(check_may_be_taken(expected, TRY(file.status())));
    return file;
  }

  // After a change of service account, the daemon's files are still the old one's. Only those are handed
  // over.
  static Result<> hand_over_state(const Service& service) {
    const auto top = open_path(paths::daemon_directory(), kDirectory | O_NOFOLLOW);
    const uid_t former = top ? TRY(top->status()).st_uid : 0;
    if (former == 0 || former == service.uid) return {};
    for (const char* name : {"status", "."}) {
      const auto directory = open_beneath(*top, name, kDirectory);
      if (!directory) continue;
      for (const DirectoryEntry& entry : TRY(read_directory(*directory))) {
        const auto file = open_beneath(*directory, entry.name, O_RDONLY | O_NONBLOCK);
        if (!file || TRY(file->status()).st_uid != former) continue;
        TRY(check(fchown(file->get(), service.uid, service.group_id), "chown ", quote(entry.name), " in ",
                  paths::daemon_directory()));
      }
    }
    return {};
  }

  std::vector<std::string> changes_;
};

}  // namespace

Result<> setup(const SetupRequest& request, bool json) {
  if (geteuid() != 0) return fail(Cause::kDenied, "this needs root: run `sudo bobbin setup`");
  umask(022);
  const Summary summary = TRY(Setup().run(request));
  for (const Finding& finding : check_helpers_mount()) {
    if (finding.status == Status::kFail)
      remark(text("warning: ", finding.message, ": run `", finding.fix, "`"));
  }
  if (json) return print_json(summary);
  for (const auto& change : summary.changes) TRY(print(printable(change) + "\n"));
  return print(text("Bobbin is set up, with the service account ", summary.service_user,
                    ". `bobbin doctor` checks the node.\n"));
}

}  // namespace bobbin::admin
