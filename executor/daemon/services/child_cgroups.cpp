#include "executor/daemon/services/child_cgroups.h"

#include <unistd.h>

#include <algorithm>

#include "cgroups/delegation.h"
#include "cgroups/limits.h"
#include "cgroups/usage.h"
#include "common/directory.h"

namespace bobbin::daemon {
namespace {

constexpr const char* kPlain = "plain";

std::string path_of_child(uint32_t child, const Limits& limits) {
  return is_limited(limits) ? text(child) : text(kPlain, "/", child);
}

// The daemon's own umask would close it to the service.
Result<> make_open(const Fd& directory, const std::string& name) {
  const mode_t usual = umask(022);
  const int made = mkdirat(directory.get(), name.c_str(), 0755);
  umask(usual);
  return made < 0 && errno == EEXIST ? Result<>() : check(made, "make cgroup ", name);
}

}  // namespace

Result<ChildCgroups> ChildCgroups::open(const cgroups::Placement& service) {
  ChildCgroups opened;
  for (const cgroups::Place& each : service) {
    cgroups::Place place{each.hierarchy, text(each.path, "/", cgroups::kChildren)};
    Fd directory = TRY(open_beneath(place.hierarchy->root, place.path, kDirectory));
    opened.parts_.push_back({std::move(place), std::move(directory)});
  }
  TRY(make_open(opened.parts_.front().directory, kPlain));
  return opened;
}

bool ChildCgroups::holds(const Part& part, const Limits& limits) {
  const cgroups::Hierarchy& hierarchy = *part.place.hierarchy;
  return hierarchy.version == cgroups::Version::kV2 ||
         (limits.memory_bytes != 0 && hierarchy.has("memory")) ||
         (limits.millicpus != 0 && hierarchy.has("cpu")) || (limits.pids != 0 && hierarchy.has("pids"));
}

cgroups::Placement ChildCgroups::placement_of(uint32_t child, const Limits& limits) const {
  cgroups::Placement placement;
  for (const Part& part : parts_) {
    if (holds(part, limits))
      placement.push_back({part.place.hierarchy, text(part.place.path, "/", path_of_child(child, limits))});
  }
  return placement;
}

// Only the service can make use of the mode: see cgroups::delegate.
Result<> ChildCgroups::make(uint32_t child, const Limits& limits) const {
  const std::string name = path_of_child(child, limits);
  for (const Part& part : parts_) {
    if (!holds(part, limits)) continue;
    TRY(make_open(part.directory, name));
    TRY(check(fchmodat(part.directory.get(), (name + "/cgroup.procs").c_str(), 0666, 0), "delegate cgroup ",
              name));
  }
  return is_limited(limits) ? cgroups::apply_limits(placement_of(child, limits), limits) : Result<>();
}

std::vector<std::string> ChildCgroups::directories(const Limits& limits, int first_descriptor) const {
  std::vector<std::string> found;
  for (size_t index = 0; index < parts_.size(); ++index) {
    if (holds(parts_[index], limits))
      found.push_back(
          text("/proc/self/fd/", first_descriptor + index, is_limited(limits) ? "" : text("/", kPlain)));
  }
  return found;
}

std::string ChildCgroups::path(uint32_t child, const Limits& limits) const {
  return text(parts_.front().place.absolute(), "/", path_of_child(child, limits));
}

pid_t ChildCgroups::first_process(uint32_t child, const Limits& limits) const {
  const auto file =
      open_beneath(parts_.front().directory, path_of_child(child, limits) + "/cgroup.procs", O_RDONLY);
  std::array<char, 16> start{};
  if (!file || read(file->get(), start.data(), start.size() - 1) <= 0) return 0;
  const std::string_view lines = start.data();
  return parse_number<pid_t>(lines.substr(0, lines.find('\n'))).value_or(0);
}

bool ChildCgroups::ran_out_of_memory(uint32_t child, const Limits& limits) const {
  return limits.memory_bytes != 0 && cgroups::read_usage(placement_of(child, limits)).oom_kills > 0;
}

bool ChildCgroups::are_all_empty() const {
  const auto events =
      open_beneath(parts_.front().directory, "cgroup.events", O_RDONLY).and_then(cgroups::read_events);
  return events && !events->populated;
}

bool ChildCgroups::kill(uint32_t child, const Limits& limits) const {
  const Fd& directory = parts_.front().directory;
  const std::string name = path_of_child(child, limits);
  const auto events =
      open_beneath(directory, name + "/cgroup.events", O_RDONLY).and_then(cgroups::read_events);
  return events && events->populated && write_beneath(directory, name + "/cgroup.kill", "1");
}

bool ChildCgroups::remove(uint32_t child) const {
  auto gone = [](const Part& part, const std::string& name) {
    if (unlinkat(part.directory.get(), name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return true;
    (void)write_beneath(part.directory, name + "/cgroup.kill", "1");
    return false;
  };
  return gone(parts_.front(), path_of_child(child, {})) &&
         std::all_of(parts_.begin(), parts_.end(), [&](const Part& part) { return gone(part, text(child)); });
}

std::vector<uint32_t> ChildCgroups::list() const {
  std::vector<uint32_t> found;
  for (const Part& part : parts_) {
    for (const char* name : {".", kPlain}) {
      const auto entries = open_beneath(part.directory, name, kDirectory).and_then(read_directory);
      for (const DirectoryEntry& entry : entries.value_or(std::vector<DirectoryEntry>())) {
        if (const auto child = parse_number<uint32_t>(entry.name)) found.push_back(*child);
      }
    }
  }
  return found;
}

void ChildCgroups::close() const { unlinkat(parts_.front().directory.get(), kPlain, AT_REMOVEDIR); }

}  // namespace bobbin::daemon
