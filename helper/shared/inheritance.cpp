#include "helper/shared/inheritance.h"

#include <unistd.h>

#include "helper/shared/audit.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxProcFile = 1 << 20;
constexpr size_t kLimitNameWidth = 26;
constexpr size_t kNiceAfterName = 16;

// prlimit() on another user's process needs CAP_SYS_RESOURCE, which some hosts withhold even from root.
// /proc/PID/limits has a heading, then a row for each resource in the kernel's order.
Result<rlimit> parse_limit(const std::vector<std::string>& rows, size_t resource) {
  if (resource + 1 < rows.size() && rows[resource + 1].size() > kLimitNameWidth) {
    const auto words = split(rows[resource + 1].substr(kLimitNameWidth), ' ');
    auto value = [&](size_t at) {
      return words[at] == "unlimited" ? RLIM_INFINITY : parse_number<rlim_t>(words[at]);
    };
    if (words.size() >= 2 && value(0) && value(1)) return rlimit{value(0).value_or(0), value(1).value_or(0)};
  }
  return fail("unexpected row ", resource + 1, " in limits");
}

// The name in /proc/PID/stat may hold anything, but ends at the last ')'.
Result<int> parse_nice(const std::string& stat) {
  const auto fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  const auto nice = fields.size() > kNiceAfterName ? parse_number<int>(fields[kNiceAfterName]) : std::nullopt;
  if (!nice) return fail("no nice level in stat");
  return *nice;
}

}  // namespace

Result<Inheritance> Inheritance::read(const Fd& process) {
  Inheritance found;
  const auto rows = split(TRY(read_beneath(process, "limits", kMaxProcFile)), '\n');
  for (size_t resource = 0; resource < RLIM_NLIMITS; ++resource) {
    const rlimit limit = TRY(parse_limit(rows, resource));
    found.limits_.push_back({limit.rlim_cur, limit.rlim_max});
  }
  found.nice_ = TRY(parse_nice(TRY(read_beneath(process, "stat", kMaxProcFile))));
  found.oom_score_ =
      parse_number<int>(trim(TRY(read_beneath(process, "oom_score_adj", kMaxProcFile)))).value_or(0);
  return found;
}

Result<Inheritance> Inheritance::of_caller() { return read(TRY(open_path("/proc/self", kDirectory))); }

// The directory's descriptor stays with one process, even if its pid is used again. But that process may
// enter or leave a setuid program meanwhile.
Result<Inheritance> Inheritance::of_process(pid_t pid, uid_t owner, Namespaces* namespaces) {
  const Fd process = TRY(open_path(text("/proc/", pid), kDirectory));
  const auto check_owner = [&]() -> Result<> {
    const std::string status = TRY(read_beneath(process, "status", kMaxProcFile));
    if (keyed_line(status, "Uid:") != text(owner, "\t", owner, "\t", owner, "\t", owner)) {
      return fail(Cause::kDenied, "process ", pid,
                  " is not the service account's, so a job cannot inherit from it");
    }
    return {};
  };
  TRY(check_owner());
  Inheritance found = TRY(read(process));
  if (namespaces != nullptr) *namespaces = TRY(Namespaces::of(process));
  return check_owner().map([&] { return found; });
}

Result<> Inheritance::apply() const {
  audit::leave_root();
  return apply_to(0);
}

Result<> Inheritance::apply_to(pid_t pid) const {
  TRY(check(setpriority(PRIO_PROCESS, pid, nice_), "set nice level ", nice_));
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    const rlimit limit{limits_[resource].soft, limits_[resource].hard};
    TRY(check(prlimit(pid, static_cast<__rlimit_resource>(resource), &limit, nullptr),
              "inherit resource limit ", resource));
  }
  return {};
}

}  // namespace bobbin::helper
