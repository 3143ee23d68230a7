// Root's module that moves a paused container's memory to swap, and back.
#include "helper/module/main.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>

#include "common/process.h"
#include "helper/shared/members.h"
#include "helper/swap/reclaim.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxMapsBytes = 128 << 20;

// One call takes at most 2 GiB. A range that the job has unmapped meanwhile is no matter.
void advise_needed(const Fd& process, iovec range) {
  while (range.iov_len > 0) {
    const long done = syscall(SYS_process_madvise, process.get(), &range, 1, MADV_WILLNEED, 0);
    if (done <= 0) return;
    range = {static_cast<char*>(range.iov_base) + done, range.iov_len - done};
  }
}

// Advice about a pidfd whose process has ended fails, so the pid cannot have been used again in between.
Result<> swap_in(pid_t pid, const cgroups::Place& place) {
  const Fd process = TRY(open_pidfd(pid));
  const std::string maps = TRY(read_beneath(TRY(open_member(pid, place)), "smaps", kMaxMapsBytes));
  iovec range{};
  for (const std::string& line : split(maps, '\n')) {
    uintptr_t start = 0;
    const char* last = line.data() + line.size();
    if (const char* dash = std::from_chars(line.data(), last, start, 16).ptr; *dash == '-') {
      uintptr_t end = start;
      std::from_chars(dash + 1, last, end, 16);
      range = {std::bit_cast<void*>(start), end - start};
    }
    if (line.starts_with("Swap:") && !line.ends_with(" 0 kB")) advise_needed(process, range);
  }
  return {};
}

}  // namespace

template <>
Result<> perform(const Context& helper, const op::Reclaim& request, Call& /*call*/) {
  const auto placement = TRY(helper.placement_of(request.id, TRY(helper.records.read(request.id))));
  const cgroups::Place* memory = cgroups::place_with(placement, "memory");
  if (memory == nullptr) return fail(Cause::kCgroup, "this host has no memory cgroup controller");
  const Fd turn = TRY(helper.records.lock(request.id));
  return cgroups::reclaim(TRY(helper.open_cgroup(*memory)), memory->borrowed,
                          TRY(helper.open_cgroup(placement.front())));
}

template <>
Result<> perform(const Context& helper, const op::SwapIn& request, Call& /*call*/) {
  const auto placement = TRY(helper.placement_of(request.id, TRY(helper.records.read(request.id))));
  for (const pid_t pid : TRY(all_processes(TRY(helper.open_cgroup(placement.front()))))) {
    if (auto advised = swap_in(pid, placement.front()); !has_left(advised)) TRY(std::move(advised));
  }
  return {};
}

}  // namespace bobbin::helper

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kSwap>({arguments, arguments + count});
}
