#include "executor/admin/gc.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "cgroups/placement.h"
#include "checkpoint/connections.h"
#include "common/directory.h"
#include "common/labels.h"
#include "common/paths.h"
#include "executor/accounts/command.h"
#include "executor/admin/records.h"
#include "executor/api/diagnostics.h"
#include "executor/client/client.h"
#include "executor/output/output.h"
#include "executor/output/progress_bar.h"
#include "executor/settings/settings.h"

namespace bobbin::admin {
namespace {

using api::LeftoverKind;
using Words = std::vector<std::string>;

enum class Outcome : uint8_t { kFound, kRemoved, kKept, kFailed };
constexpr auto names_of(Outcome /*tag*/) { return std::array{"found", "removed", "kept", "failed"}; }

struct Leftover {
  LeftoverKind kind = LeftoverKind::kRecord;
  std::string id;  // empty for a directory that has been set aside
  std::string path;
  Outcome outcome = Outcome::kFound;
  std::string message;
  BOBBIN_FIELDS(kind, id, path, outcome, message)
};

Words names_in(const Result<Fd>& directory) {
  Words names;
  for (DirectoryEntry& entry : directory.and_then(read_directory).value_or(std::vector<DirectoryEntry>()))
    names.push_back(std::move(entry.name));
  std::ranges::sort(names);
  return names;
}

bool is_populated(const cgroups::Place& place) {
  return place.open()
      .and_then([](const auto& cgroup) { return cgroup.events(); })
      .value_or(cgroups::Events{})
      .populated;
}

// The kernel removes no cgroup that holds a process. The service account can nest them only so deep.
Result<> remove_cgroup_tree(const Fd& parent, const std::string& name, int levels_left = 8) {
  const auto cgroup = open_beneath(parent, name, kDirectory);
  if (!cgroup) return {};
  for (const std::string& each : levels_left > 0 ? names_in(cgroup->duplicate()) : Words())
    TRY(remove_cgroup_tree(*cgroup, each, levels_left - 1));
  return check(unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR), "remove cgroup ", printable(name));
}

// Of the directory, and of what it holds: under SELinux a job's /tmp is root's.
Words owners_of(const std::string& path) {
  const auto directory = open_path(path, kDirectory | O_NOFOLLOW);
  Words names = names_in(directory.and_then([](const Fd& opened) { return opened.duplicate(); }));
  names.emplace_back(".");
  std::set<uid_t> uids;
  for (const std::string& name : names) {
    struct stat status {};
    if (directory && fstatat(directory->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_uid != 0)
      uids.insert(status.st_uid);
  }
  Words users;
  for (const uid_t uid : uids) {
    if (const passwd* account = getpwuid(uid)) users.emplace_back(account->pw_name);
  }
  return users;
}

class Collector {
 public:
  Collector(Settings settings, cgroups::Layout layout, Service service)
      : settings_(std::move(settings)), layout_(std::move(layout)), service_(std::move(service)) {}

  // In an order in which they can be removed.
  Result<std::vector<Leftover>> run(const GcRequest& request) {
    for (const auto& each : TRY(daemon_.call<api::ListReply>("List", api::ListParameters{})).containers)
      listed_.insert(each.id);
    find_cgroups();
    find_records();
    for (const std::string& name : names_in(open_path(paths::images_directory(), kDirectory))) {
      const size_t prefix =
          name.starts_with(checkpoint::kSilencePrefix) ? checkpoint::kSilencePrefix.size() : 0;
      suspect(LeftoverKind::kImages, name.substr(prefix), text(paths::images_directory(), "/", name));
    }
    for (const std::string& parent : {settings_.work_dir, settings_.log_dir})
      find_directories(parent, S_ISGID, ".left-");
    find_directories(text(paths::kStateDirectory, "/", labels::kTmpDirectory), S_ISGID | S_ISVTX, ".");
    return settle_all(request);
  }

 private:
  void suspect(LeftoverKind kind, const std::string& id, const std::string& path) {
    if (ContainerId::parse(id) && !listed_.contains(id)) suspects_.push_back({kind, id, path});
  }

  void note_if_running(const std::string& id, const cgroups::Place& unified) {
    if (listed_.contains(id) || !is_populated(unified)) return;
    running_[id] = running_[labels::scope_of(id)] = unified.absolute();
  }

  void find_cgroups() {
    const std::string containers = cgroups::containers_path(settings_.cgroup_parent);
    for (const cgroups::Hierarchy& hierarchy : layout_) {
      for (const std::string& name : names_in(open_beneath(hierarchy.root, containers, kDirectory))) {
        if (!name.starts_with(cgroups::kContainerPrefix)) continue;
        const std::string id = name.substr(cgroups::kContainerPrefix.size());
        const cgroups::Place place{&hierarchy, text(containers, "/", name)};
        if (&hierarchy == &layout_.front()) note_if_running(id, place);
        suspect(LeftoverKind::kCgroup, id, place.absolute());
      }
    }
  }

  void find_records() {
    for (const std::string& name : names_in(open_path(paths::helper_directory(), kDirectory))) {
      const auto id = ContainerId::parse(name);
      if (!id || listed_.contains(name)) continue;
      const auto [docker, cgroup] = recorded_cgroup(layout_, service_, *id);
      if (cgroup) note_if_running(name, *cgroup);
      suspect(docker ? LeftoverKind::kDockerRecord : LeftoverKind::kRecord, name,
              text(paths::helper_directory(), "/", name));
    }
  }

  // The helper gives each directory of a job's one of these bits. Any other is taken for an
  // operator's.
  void find_directories(const std::string& parent, mode_t bits, std::string_view set_aside) {
    for (const std::string& name : names_in(open_path(parent, kDirectory))) {
      const std::string path = text(parent, "/", name);
      struct stat status {};
      if (lstat(path.c_str(), &status) < 0 || !S_ISDIR(status.st_mode)) continue;
      if (name.starts_with(set_aside)) suspects_.push_back({LeftoverKind::kDirectory, "", path});
      if ((status.st_mode & bits) != 0) suspect(LeftoverKind::kDirectory, name, path);
    }
  }

  Result<std::vector<Leftover>> settle_all(const GcRequest& request) {
    std::vector<Leftover> leftovers;
    ProgressBar bar;
    for (Leftover& each : suspects_) {
      if (ProgressBar::is_wanted())
        bar.show(text(&each - suspects_.data() + 1, " of ", suspects_.size(), ": ", each.path));
      if (!TRY(collect(each, true))) continue;
      each.message = why_keep(each, request.force);
      if (!each.message.empty()) {
        each.outcome = Outcome::kKept;
      } else if (!request.dry_run) {
        const auto removed = remove(each);
        each.outcome = removed ? Outcome::kRemoved : Outcome::kFailed;
        if (!removed) each.message = removed.error().message;
      }
      leftovers.push_back(each);
    }
    return leftovers;
  }

  // Work and logs that no one had asked to remove may be someone's results, or an operator's copy of them.
  std::string why_keep(const Leftover& leftover, bool force) {
    if (const auto running = running_.find(leftover.id); running != running_.end()) {
      if (!advised_.insert(leftover.id).second) return "its job still runs";
      return text("its job still runs; `echo 1 > ", shell_word(running->second + "/cgroup.kill"),
                  "` ends it");
    }
    const bool precious = leftover.kind == LeftoverKind::kDirectory && !leftover.id.empty() &&
                          !names_in(open_path(leftover.path, kDirectory)).empty();
    return precious && !force ? "it holds files: --force deletes them" : "";
  }

  // Whether it is left over.
  Result<bool> collect(const Leftover& leftover, bool dry_run) {
    const bool is_directory = leftover.kind == LeftoverKind::kDirectory;
    const api::CollectParameters asked{leftover.kind, is_directory ? leftover.path : leftover.id,
                                       is_directory && !dry_run ? owners_of(leftover.path) : Words(),
                                       dry_run};
    return TRY(daemon_.call<api::CollectReply>(api::diagnostics_method("Collect"), asked)).left_over;
  }

  Result<> remove(const Leftover& leftover) {
    if (leftover.kind != LeftoverKind::kCgroup)
      return TRY(collect(leftover, false)) ? Result<>() : fail("a new container has it");
    const auto [parent, name] = split_path(leftover.path);
    return remove_cgroup_tree(TRY(open_path(parent, kDirectory)), name);
  }

  Settings settings_;
  cgroups::Layout layout_;
  Service service_;
  client::Client daemon_;
  std::set<std::string> listed_;
  std::set<std::string> advised_;
  std::map<std::string, std::string> running_;  // the v2 cgroup of each id, and of each /tmp's name
  std::vector<Leftover> suspects_;
};

}  // namespace

Result<int> gc(const GcRequest& request, bool json) {
  if (geteuid() != 0)
    return fail(Cause::kDenied, "gc: only root can see what the helper has left: run `sudo bobbin gc`");
  const Config config = TRY(Config::load());
  Collector collector(TRY(Settings::from(config)), TRY(cgroups::discover()), TRY(configured_service(config)));
  const auto leftovers = TRY(context(collector.run(request), "gc"));
  std::vector<Words> rows;
  for (const Leftover& each : leftovers) {
    rows.push_back({std::string(name_of(each.outcome)), std::string(name_of(each.kind)),
                    text(each.path, each.message.empty() ? "" : ": ", each.message)});
  }
  TRY(json ? print_json(leftovers) : print(rows.empty() ? "nothing is left over\n" : table(rows)));
  return std::ranges::any_of(leftovers, [](const auto& each) { return each.outcome == Outcome::kFailed; })
             ? 1
             : 0;
}

}  // namespace bobbin::admin
