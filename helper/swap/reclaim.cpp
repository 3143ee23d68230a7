#include "helper/swap/reclaim.h"

#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "cgroups/limits.h"

namespace bobbin::cgroups {
namespace {

constexpr std::string_view kBatchBytes = "16777216";
constexpr suseconds_t kV1BatchMicroseconds = 50'000;
constexpr useconds_t kWritebackWaitMicroseconds = 20'000;
constexpr int kMaxStalls = 100;
constexpr uint64_t kUnlimited = uint64_t{1} << 62;  // v1 shows a number above this

// Both say whether the kernel might have more to give. Since 6.11 a request can overrule vm.swappiness=0.
Result<bool> reclaim_v2_batch(const Cgroup& memory) {
  auto asked = memory.write("memory.reclaim", text(kBatchBytes, " swappiness=100"));
  if (failed_with(asked, EINVAL)) asked = memory.write("memory.reclaim", kBatchBytes);
  if (failed_with(asked, EAGAIN)) return false;
  return asked.map([] { return true; });
}

// force_empty takes no amount, but gives way to a signal.
Result<bool> reclaim_v1_batch(const Cgroup& memory) {
  struct sigaction interrupt {};
  interrupt.sa_handler = [](int /*number*/) {};
  sigaction(SIGALRM, &interrupt, nullptr);
  const itimerval soon{{0, kV1BatchMicroseconds}, {0, kV1BatchMicroseconds}};
  const itimerval never{};
  setitimer(ITIMER_REAL, &soon, nullptr);
  const auto asked = memory.write("memory.force_empty", "0");
  setitimer(ITIMER_REAL, &never, nullptr);
  if (failed_with(asked, EINTR)) return true;
  return asked.map([] { return false; });
}

// A page on its way to disk is freed only by a later pass.
bool is_writing(const Cgroup& memory) {
  return memory.number("memory.stat", memory.is_v2() ? "file_writeback" : "writeback").value_or(0) > 0;
}

Result<> reclaim_while_frozen(const Cgroup& memory, const Cgroup& freezer) {
  auto resident = [&] {
    return memory.number(memory.is_v2() ? "memory.current" : "memory.usage_in_bytes").value_or(0);
  };
  uint64_t least = resident();
  for (int stalls = 0; stalls < kMaxStalls && freezer.number("cgroup.freeze") == 1;) {
    const bool was_writing = is_writing(memory);
    const bool more = TRY(memory.is_v2() ? reclaim_v2_batch(memory) : reclaim_v1_batch(memory));
    const uint64_t left = resident();
    stalls = left < least ? 0 : stalls + 1;
    least = std::min(least, left);
    if (stalls == 0) continue;
    if (!more && !was_writing && !is_writing(memory)) break;
    usleep(kWritebackWaitMicroseconds);
  }
  return {};
}

bool has_limit(const Cgroup& memory) {
  return memory.number(memory.is_v2() ? "memory.max" : "memory.limit_in_bytes").value_or(kUnlimited) <
         kUnlimited;
}

}  // namespace

// A job with a limit may not swap while it runs. What has gone out stays out when that rule is put back. The
// rule as found cannot be relied on, since a reclaim that was killed leaves it lifted.
Result<> reclaim(const Cgroup& memory, bool borrowed, const Cgroup& freezer) {
  const char* rule = memory.is_v2() ? "memory.swap.max" : "memory.swappiness";
  const auto before = memory.read(rule);
  if (before) TRY(memory.write(rule, memory.is_v2() ? "max" : "100"));
  auto reclaimed = reclaim_while_frozen(memory, freezer);
  const bool forbidden = swap_is_for_paused_jobs() || (!borrowed && has_limit(memory));
  if (before) TRY(memory.write(rule, forbidden ? "0" : trim(*before)));
  return reclaimed;
}

}  // namespace bobbin::cgroups
