#include "cgroups/limits.h"

#include <unistd.h>

#include "common/paths.h"

namespace bobbin::cgroups {
namespace {

constexpr uint64_t kCpuPeriodMicroseconds = 100'000;

// v2 has no swap file where swap is not accounted.
Result<> forbid_swap(const Cgroup& memory) {
  const auto forbidden = memory.write(memory.is_v2() ? "memory.swap.max" : "memory.swappiness", "0");
  return failed_with(forbidden, ENOENT) ? Result<>() : forbidden;
}

// A running job may not exceed its limit by swapping.
Result<> limit_memory(const Cgroup& memory, uint64_t bytes) {
  TRY(memory.write(memory.is_v2() ? "memory.max" : "memory.limit_in_bytes", text(bytes)));
  return bytes == kLifted.memory_bytes ? Result<>() : forbid_swap(memory);
}

Result<> limit_cpu(const Cgroup& cpu, uint32_t millicpus) {
  std::string quota = text(millicpus * kCpuPeriodMicroseconds / 1000);
  if (millicpus == kLifted.millicpus) quota = cpu.is_v2() ? "max" : "-1";
  if (cpu.is_v2()) return cpu.write("cpu.max", text(quota, " ", kCpuPeriodMicroseconds));
  return cpu.write("cpu.cfs_quota_us", quota);
}

// Each nice level is worth a quarter more than the next.
int shares_at(int nice) {
  double shares = 1024;
  for (int level = 0; level < std::abs(nice); ++level) shares *= nice > 0 ? 0.8 : 1.25;
  return static_cast<int>(shares);
}

Result<Cgroup> own_controller(const Placement& placement, std::string_view controller) {
  const Place* found = place_with(placement, controller);
  if (found != nullptr && found->borrowed)
    return fail("the NodeManager sets the ", controller, " limit of its own cgroup");
  return open_controller(placement, controller);
}

}  // namespace

bool swap_is_for_paused_jobs() { return access(paths::swap_fence().c_str(), F_OK) == 0; }

Result<> apply_limits(const Placement& placement, const Limits& limits) {
  if (limits.memory_bytes != 0)
    TRY(limit_memory(TRY(own_controller(placement, "memory")), limits.memory_bytes));
  if (limits.millicpus != 0) TRY(limit_cpu(TRY(own_controller(placement, "cpu")), limits.millicpus));
  const std::string pids = limits.pids == kLifted.pids ? "max" : text(limits.pids);
  if (limits.pids != 0) TRY(TRY(own_controller(placement, "pids")).write("pids.max", pids));
  return {};
}

// cpu.idle came with Linux 5.15. Before it, the lowest weight does nearly as well.
Result<> apply_cpu_priority(const Placement& placement, const Priority& priority) {
  const Place* found = place_with(placement, "cpu");
  if (found == nullptr || found->borrowed) return {};
  const Cgroup cpu = TRY(found->open());
  const bool yields = priority.execution_type == ExecutionType::kOpportunistic;
  auto idle = cpu.write("cpu.idle", yields ? "1" : "0");
  if (!failed_with(idle, ENOENT) && (!idle || yields || priority.nice == 0)) return idle;
  const int shares = yields ? 2 : shares_at(priority.nice);
  return cpu.is_v2() ? cpu.write("cpu.weight", text(std::max(shares * 100 / 1024, 1)))
                     : cpu.write("cpu.shares", text(shares));
}

Result<> apply_allocation(const Placement& placement, const Allocation& allocation) {
  TRY(apply_limits(placement, allocation.limits));
  if (const Place* memory = place_with(placement, "memory"); memory != nullptr && swap_is_for_paused_jobs())
    TRY(forbid_swap(TRY(memory->open())));
  const auto [type, nice] = allocation.priority;
  if (type == ExecutionType::kGuaranteed && nice == 0) return {};  // as a new cgroup is
  return apply_cpu_priority(placement, allocation.priority);
}

}  // namespace bobbin::cgroups
