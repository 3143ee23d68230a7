// What a pause can free on this node, and the canary that is paused.
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "cgroups/limits.h"
#include "cgroups/swap.h"
#include "common/paths.h"
#include "executor/admin/doctor/canary.h"
#include "executor/admin/swap_fence.h"
#include "executor/json/units.h"

namespace bobbin::admin {
namespace {

constexpr std::pair kKernelWithReclaim{5, 19};
constexpr uint64_t kHeldBytes = 4 << 20;
constexpr int kStillMs = 20;
constexpr auto kReclaimLimit = std::chrono::seconds(5);

bool lacks_reclaim(const Node& node) {
  return node.layout.front().has("memory") && kernel_version() < kKernelWithReclaim;
}

bool never_swaps(const Node& node) {
  return node.layout.front().has("memory") && trim(read_or_nothing("/proc/sys/vm/swappiness")) == "0";
}

Finding check_swap() {
  const cgroups::Swap swap = cgroups::read_swap();
  const std::string otherwise =
      "; a paused job keeps the rest, and is ended as preempted if the node runs short of memory";
  if (swap.zram_bytes > 0) {
    return {"pause", Status::kOk,
            text("a pause frees CPU, and memory as far as it compresses into ", format_size(swap.zram_bytes),
                 " of zram",
                 swap.disk_bytes > 0
                     ? text(" or goes to ", format_size(swap.disk_free_bytes), " of free swap on disk")
                     : "",
                 otherwise)};
  }
  if (swap.disk_free_bytes * 20 > swap.disk_bytes)
    return {"pause", Status::kOk,
            text("a pause frees CPU, and up to ", format_size(swap.disk_free_bytes),
                 " of memory, to swap on disk")};
  return {"pause", Status::kWarn,
          text(swap.disk_bytes == 0 ? "there is no swap" : "swap is full",
               ", so a pause frees CPU and page cache only", otherwise),
          swap.disk_bytes == 0 ? fix::bobbin("setup --swap") : ""};
}

std::optional<Finding> check_swap_fence(const Node& node) {
  if (!cgroups::swap_is_for_paused_jobs()) return std::nullopt;
  const auto faults = survey_fence(node.layout, node.config, node.service.uid);
  if (!faults || (faults->open.empty() && faults->closed.empty())) return std::nullopt;
  return Finding{"pause", Status::kWarn,
                 faults->closed.empty()
                     ? text("swap is meant for paused jobs alone, but ", faults->open.size(),
                            " other cgroups may use it, such as ", faults->open.front().absolute())
                     : text("paused jobs beneath ", faults->closed.front().absolute(), " may not swap"),
                 fix::bobbin("setup --swap")};
}

// Takes what is in the pipe, up to the canary's whole output, until nothing comes for `patience_ms`.
uint64_t drain(const Fd& output, uint64_t taken, int patience_ms) {
  std::array<char, 64 << 10> buffer;
  for (pollfd more{output.get(), POLLIN, 0}; taken < kHeldBytes && poll(&more, 1, patience_ms) > 0;) {
    const ssize_t count = read(output.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    taken += count;
  }
  return taken;
}

std::optional<std::string> obstacle_to_reclaim(const Node& node) {
  if (!node.settings.reclaim) return "pause.reclaim is off";
  if (!node.has_controller("memory") || lacks_reclaim(node))
    return "this kernel cannot reclaim a cgroup's memory";
  const cgroups::Swap swap = cgroups::read_swap();
  if (swap.zram_bytes == 0 && swap.disk_free_bytes < 2 * kHeldBytes) return "no swap has room for its memory";
  return std::nullopt;
}

Finding explain_kept_memory(const Node& node) {
  const std::string kept = text("a paused canary kept its ", format_size(kHeldBytes), " of memory");
  for (const cgroups::Place& above :
       cgroups_above(node.layout.front(), cgroups::containers_path(node.settings.cgroup_parent))) {
    if (number_in(above, "memory.swap.max").value_or(kHeldBytes) < kHeldBytes)
      return {"reclaim", Status::kFail,
              text(kept, ": memory.swap.max of the cgroup ", above.absolute(), " forbids swap"),
              fix::write_cgroup(above, "memory.swap.max", "max")};
  }
  return {
      "reclaim", Status::kWarn,
      text(kept, " for ", kReclaimLimit.count(), " s: swap may be full or slow; see ", paths::daemon_log())};
}

Result<Finding> await_reclaim(const Node& node, Canary& paused) {
  if (const auto obstacle = obstacle_to_reclaim(node)) return skipped("reclaim", *obstacle);
  for (const auto end = Clock::now() + kReclaimLimit; Clock::now() < end; usleep(10'000)) {
    const Usage usage = TRY(paused.call("Status")).usage.value_or(Usage{.memory_bytes = kHeldBytes});
    if (usage.swap_bytes >= kHeldBytes / 2 || usage.memory_bytes < kHeldBytes / 2)
      return Finding{"reclaim", Status::kOk, "a paused canary's memory went to swap"};
  }
  return explain_kept_memory(node);
}

// dd fills its buffer and then blocks on the pipe. So it holds memory, and it writes again the moment that it
// can run and the pipe has room.
Result<Findings> pause_canary(const Node& node, const std::string& user) {
  Canary canary(
      node, user,
      {"dd", "if=/dev/urandom", text("bs=", kHeldBytes), "count=1", "iflag=fullblock", "status=none"});
  canary.spec().execution_type = ExecutionType::kOpportunistic;
  const Fd output = TRY(canary.start_attached());
  pollfd filled{output.get(), POLLIN, 0};
  TRY(check(poll(&filled, 1, -1), "wait for its output"));
  TRY(canary.daemon().call_for_container(
      "Pause", api::PauseParameters{.id = canary.id(), .swap_out = node.settings.reclaim}));
  const uint64_t in_pipe = drain(output, 0, kStillMs);
  if (in_pipe == kHeldBytes) return fail("it ran on while it was PAUSED");
  const Finding reclaimed = TRY(await_reclaim(node, canary));
  TRY(canary.call("Resume"));
  if (drain(output, in_pipe, -1) != kHeldBytes) return fail("it ended before its work was done");
  return Findings{{"freeze", Status::kOk, "a canary stood still while it was paused, and then finished"},
                  reclaimed};
}

}  // namespace

Findings check_pause(const Node& node) {
  if (!node.settings.reclaim)
    return {{"pause", Status::kWarn, "pause.reclaim is off, so a pause frees CPU only"}};
  if (lacks_reclaim(node)) {
    return {{"pause", Status::kWarn,
             "this kernel lacks memory.reclaim, so a pause frees CPU only: boot 5.19 or later"}};
  }
  Findings findings = {check_swap()};
  if (auto unfenced = check_swap_fence(node)) findings.push_back(std::move(*unfenced));
  if (!cgroups::read_swap_areas().empty() && never_swaps(node)) {
    findings.push_back(
        {"pause", Status::kWarn,
         "with vm.swappiness=0 a kernel that runs short may kill a paused job in place of swapping it",
         "sysctl vm.swappiness=1"});
  }
  return findings;
}

Findings try_pause(const Node& node, const std::string& user) {
  const Probe probe{"freeze", "a canary is paused and resumed",
                    kCanaryLimit + kReclaimLimit + node.settings.pause_timeout};
  return findings_of_opportunistic(node, probe, [&] { return pause_canary(node, user); });
}

}  // namespace bobbin::admin
