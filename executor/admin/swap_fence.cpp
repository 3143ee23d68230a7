#include "executor/admin/swap_fence.h"

#include <unistd.h>

#include <algorithm>

#include "common/directory.h"
#include "common/paths.h"
#include "executor/admin/doctor/doctor.h"

#include "executor/admin/doctor/fixes.h"

namespace bobbin::admin {
namespace {

using cgroups::Place;
using Places = std::vector<Place>;

constexpr const char* kSwappiness = "/proc/sys/vm/swappiness";
constexpr size_t kMaxFenceBytes = 64 << 20;
constexpr int kMaxDepth = 16;

const char* rule_of(const Place& place) {
  return place.hierarchy->version == cgroups::Version::kV2 ? "memory.swap.max" : "memory.swappiness";
}

// Empty if the cgroup has gone, or has no such file.
std::string value_in(const std::string& file) { return std::string(trim(read_or_nothing(file))); }
std::string rule_file(const Place& place) { return text(place.absolute(), "/", rule_of(place)); }

Places children_of(const Place& place) {
  Places children;
  const auto entries = open_path(place.absolute(), kDirectory).and_then(read_directory);
  for (const DirectoryEntry& each : entries.value_or(std::vector<DirectoryEntry>())) {
    if (each.may_be_directory)
      children.push_back({place.hierarchy, text(place.path, place.path.empty() ? "" : "/", each.name)});
  }
  return children;
}

uid_t owner_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_uid : 0;
}

// On v2 a rule binds all that is beneath it, so the cgroups above containers get none. On v1 it binds one
// cgroup, and those that are made there later.
class Survey {
 public:
  Survey(const std::string& parent, std::string yarn, uid_t service)
      : containers_(cgroups::containers_path(parent)), yarn_(std::move(yarn)), service_(service) {}

  void add_beneath(const Place& above, int depth, FenceFaults& faults) const {
    const bool v2 = above.hierarchy->version == cgroups::Version::kV2;
    for (const Place& each : depth < kMaxDepth ? children_of(above) : Places()) {
      const bool spared = v2 && is_above_containers(each, depth);
      const std::string rule = value_in(rule_file(each));
      if (!spared && !rule.empty() && rule != "0") faults.open.push_back(each);
      if (spared && rule == "0") faults.closed.push_back(each);
      if (spared || !v2) add_beneath(each, depth + 1, faults);
    }
  }

 private:
  // A NodeManager's hierarchy is known by its owner, and by having no process of its own.
  bool is_above_containers(const Place& place, int depth) const {
    for (const std::string& above : {containers_, yarn_, std::string("docker")}) {
      if (text(above, "/").starts_with(place.path + "/")) return true;
    }
    const auto [parent, name] = split_path("/" + place.path);
    if (parent == "/" + containers_ || name.starts_with("container_") || name == "user.slice" ||
        depth >= kMaxDepth)
      return false;
    if (owner_of(place.absolute()) == service_ && value_in(place.absolute() + "/cgroup.procs").empty())
      return true;
    return std::ranges::any_of(children_of(place),
                               [&](const Place& each) { return is_above_containers(each, depth + 1); });
  }

  std::string containers_;
  std::string yarn_;
  uid_t service_;
};

// systemd would otherwise put its own value back. Only a cgroup that root made can be a unit's.
Result<> set(const std::string& file, const std::string& value) {
  const std::string cgroup = split_path(file).parent;
  const auto [above, name] = split_path(cgroup);
  const bool is_unit = name.ends_with(".slice") || name.ends_with(".service") || name.ends_with(".scope");
  if (is_unit && file.ends_with("/memory.swap.max") && owner_of(above) == 0 && systemd_runs())
    (void)run_command({kSystemctl, "set-property", "--runtime", "--", name,
                       "MemorySwapMax=" + (value == "max" ? "infinity" : value)});
  auto written =
      open_path(file, O_WRONLY).and_then([&](const Fd& opened) { return write_all(opened.get(), value); });
  return failed_with(written, ENOENT) || failed_with(written, ENODEV) ? Result<>()
                                                                      : context(std::move(written), file);
}

// At 0 a v2 kernel that runs short kills a paused job in place of swapping it. But nothing else protects
// programs in the root cgroup. Kernel threads, which are there too, have no command line.
const char* swappiness_for(const cgroups::Layout& layout) {
  const cgroups::Hierarchy& unified = layout.front();
  const auto is_program = [](const std::string& pid) {
    return pid != "1" && !read_or_nothing(text("/proc/", pid, "/cmdline")).empty();
  };
  return !unified.has("memory") ||
                 std::ranges::any_of(split(value_in(unified.mount + "/cgroup.procs"), '\n'), is_program)
             ? "0"
             : "1";
}

}  // namespace

bool systemd_runs() { return access("/run/systemd/system", F_OK) == 0; }

Result<FenceFaults> survey_fence(const cgroups::Layout& layout, const Config& config, uid_t service) {
  const auto memory = std::ranges::find_if(layout, [](const auto& each) { return each.has("memory"); });
  if (memory == layout.end()) return fail("this host has no memory cgroup controller");
  FenceFaults faults;
  Survey(TRY(config.cgroup_parent()), TRY(config.yarn_hierarchy()).value_or(""), service)
      .add_beneath({&*memory, ""}, 0, faults);
  return faults;
}

// vm.swappiness covers what no rule does: the root cgroup, and those that are made later.
Result<size_t> raise_fence(const Config& config, uid_t service) {
  const cgroups::Layout layout = TRY(cgroups::discover());
  const Fd fence = TRY(open_path(paths::swap_fence(), O_RDWR | O_CREAT | O_APPEND, 0600));
  const auto noted = split(TRY(read_all(fence, kMaxFenceBytes)), '\n');
  std::vector<std::pair<std::string, std::string>> settings;
  const FenceFaults faults = TRY(survey_fence(layout, config, service));
  for (const Place& each : faults.open) settings.emplace_back(rule_file(each), "0");
  if (const char* wanted = swappiness_for(layout); value_in(kSwappiness) != wanted)
    settings.emplace_back(kSwappiness, wanted);
  for (const auto& [file, value] : settings) {
    const std::string line = text(value_in(file), " ", file);
    if (!line.starts_with(' ') && !contains(noted, line)) TRY(write_all(fence.get(), line + "\n"));
    TRY(set(file, value));
  }
  for (const Place& each : faults.closed) TRY(set(rule_file(each), "max"));
  return settings.size() + faults.closed.size();
}

// Whatever has been given another value since keeps it.
Result<bool> lower_fence() {
  auto noted = read_path(paths::swap_fence(), kMaxFenceBytes);
  if (failed_with(noted, ENOENT)) return false;
  for (const std::string& line : split(TRY(std::move(noted)), '\n')) {
    const std::string file = line.substr(line.find(' ') + 1);
    if (value_in(file) == "0" || (file == kSwappiness && value_in(file) == "1"))
      TRY(set(file, line.substr(0, line.find(' '))));
  }
  return check(unlink(paths::swap_fence().c_str()), "remove ", paths::swap_fence()).map([] { return true; });
}

}  // namespace bobbin::admin
