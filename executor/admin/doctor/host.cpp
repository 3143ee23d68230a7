// The kernel and its cgroups.
#include <sys/utsname.h>

#include <algorithm>

#include "executor/admin/doctor/doctor.h"
#include "executor/admin/doctor/fixes.h"

namespace bobbin::admin {
namespace {

constexpr const char* kCgroups = "cgroups";
constexpr std::pair kOldestKernel{5, 14};
constexpr uint64_t kPidsForALaunch = 4;

std::string kernel_release() {
  utsname system{};
  uname(&system);
  return system.release;
}

bool has(const cgroups::Layout& layout, std::string_view controller) {
  return std::ranges::any_of(layout, [&](const cgroups::Hierarchy& each) { return each.has(controller); });
}

std::optional<Finding> check_admits_processes(const cgroups::Place& cgroup) {
  if (number_in(cgroup, "cgroup.freeze") == 1)
    return Finding{kCgroups, Status::kFail,
                   text("cgroup ", cgroup.absolute(), " is frozen, so nothing can start in it"),
                   fix::write_cgroup(cgroup, "cgroup.freeze", "0")};
  const auto most = number_in(cgroup, "pids.max");
  if (most && number_in(cgroup, "pids.current").value_or(0) + kPidsForALaunch > *most)
    return Finding{
        kCgroups, Status::kFail,
        text("cgroup ", cgroup.absolute(), " is at its pids.max of ", *most, ", so nothing can start in it"),
        fix::write_cgroup(cgroup, "pids.max", "max")};
  return std::nullopt;
}

}  // namespace

bool Node::has_controller(std::string_view name) const { return has(layout, name); }

std::pair<int, int> major_and_minor(const std::string& version) {
  auto numbers = split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
  numbers.resize(2);
  return {parse_number<int>(numbers[0]).value_or(0), parse_number<int>(numbers[1]).value_or(0)};
}

std::pair<int, int> kernel_version() { return major_and_minor(kernel_release()); }

std::string read_or_nothing(const std::string& path) { return read_path(path, 1 << 20).value_or(""); }

std::vector<cgroups::Place> cgroups_above(const cgroups::Hierarchy& hierarchy, const std::string& path) {
  std::vector<cgroups::Place> places;
  for (auto names = split(path, '/'); !names.empty(); names.pop_back())
    places.push_back({&hierarchy, join(names, "/")});
  return places;
}

// By path, since only root may open the directory of all containers.
std::optional<uint64_t> number_in(const cgroups::Place& cgroup, const std::string& file) {
  return parse_number<uint64_t>(trim(read_or_nothing(text(cgroup.absolute(), "/", file))));
}

Findings check_kernel() {
  if (kernel_version() >= kOldestKernel) return {{"kernel", Status::kOk, "Linux " + kernel_release()}};
  return {
      {"kernel", Status::kFail, text("Linux ", kernel_release(), " lacks cgroup.kill: boot 5.14 or later")}};
}

Findings check_cgroups(const Result<cgroups::Layout>& layout) {
  if (!layout) {
    return {
        {kCgroups, Status::kFail, layout.error().message, failed_with(layout, ENODEV) ? fix::set_up() : ""}};
  }
  Findings findings = {{kCgroups, Status::kOk,
                        text(layout->size() > 1 ? "hybrid, with v2 at " : "v2 at ", layout->front().mount)}};
  for (const auto name : cgroups::kControllers) {
    if (has(*layout, name)) continue;
    findings.push_back(
        {kCgroups, Status::kWarn,
         text("there is no ", name,
              " controller, so a launch with that limit is refused: boot with cgroup_enable=", name)});
  }
  return findings;
}

Findings check_parent_cgroup(const Node& node) {
  Findings findings;
  for (const cgroups::Hierarchy& hierarchy : node.layout) {
    auto places = cgroups_above(hierarchy, cgroups::containers_path(node.settings.cgroup_parent));
    places.push_back({&hierarchy, cgroups::monitors_path(node.settings.cgroup_parent)});
    for (const cgroups::Place& each : places) {
      if (auto finding = check_admits_processes(each)) findings.push_back(std::move(*finding));
    }
  }
  return findings;
}

}  // namespace bobbin::admin
