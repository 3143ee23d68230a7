#include "checkpoint/module/descriptors.h"

#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "checkpoint/module/held_files.h"
#include "common/directory.h"
#include "common/process.h"

namespace bobbin::helper {
namespace {

constexpr unsigned long kSetTicks = _IOW('T', 0, uint64_t);  // TFD_IOC_SET_TICKS
constexpr size_t kMaxInfoBytes = 4096;

bool is_zero(const timespec& time) { return time.tv_sec == 0 && time.tv_nsec == 0; }

Result<> rearm(const Fd& timer, uint64_t ticks) {
  itimerspec times{};
  TRY(check(timerfd_gettime(timer.get(), &times), "read a timer"));
  if (!is_zero(times.it_value) || is_zero(times.it_interval)) return {};
  times.it_value = times.it_interval;
  TRY(check(timerfd_settime(timer.get(), 0, &times, nullptr), "set a timer"));
  return check(ioctl(timer.get(), kSetTicks, &ticks), "set a timer's ticks");
}

Result<> mend(const Fd& process, const Fd& directory, const std::string& number, const Account& user) {
  std::array<char, 32> kind{};
  TRY(check(readlinkat(directory.get(), ("fd/" + number).c_str(), kind.data(), kind.size() - 1),
            "read a descriptor"));
  const std::string_view name = kind.data();
  const bool timer = name == "anon_inode:[timerfd]";
  if (!timer && !name.starts_with("pipe:") && !name.starts_with("socket:")) return {};
  const Fd copy = TRY(copy_descriptor(process, number));
  if (!timer) return check(fchown(copy.get(), user.uid, user.gid), "give the job its ", name);
  const std::string info = TRY(read_beneath(directory, "fdinfo/" + number, kMaxInfoBytes));
  const uint64_t ticks = parse_number<uint64_t>(keyed_line(info, "ticks:").value_or("")).value_or(0);
  return ticks > 0 ? rearm(copy, ticks) : Result<>();
}

}  // namespace

// Only a thread that leads a process has a pidfd, and the others share its descriptors.
Result<> mend_descriptors(const std::vector<pid_t>& threads, const Account& user) {
  for (const pid_t thread : threads) {
    const auto process = open_pidfd(thread);
    if (!process) continue;
    const Fd directory = TRY(open_path(text("/proc/", thread), kDirectory));
    for (const DirectoryEntry& entry : TRY(read_directory(TRY(open_beneath(directory, "fd", kDirectory)))))
      TRY(mend(*process, directory, entry.name, user));
  }
  return {};
}

}  // namespace bobbin::helper
