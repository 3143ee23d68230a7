#include "checkpoint/module/criu.h"

#include <sys/mman.h>
#include <unistd.h>

#include "checkpoint/module/held_files.h"
#include "common/labels.h"
#include "common/operations.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/trusted_path.h"
#include "helper/shared/perform.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxLogBytes = 64 << 10;
constexpr size_t kErrorsShown = 3;
constexpr std::pair kOldestCriu{3, 19};

// A part of what CRIU says, and what that means.
constexpr auto kCauses = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bfd buffer is too small",
     "its user is in more groups than CRIU can read, which is about 370 with ids of ten digits"},
    {"Can't infect",
     "CRIU cannot work inside it. The usual cause is that it confines itself with Landlock, as xz does"},
    {"Can't dump half of stream unix", "it is connected to a Unix socket outside the container"},
    {"External socket is used", "it is connected to a Unix socket outside the container"},
    {"Can't dump ghost file", "it holds a deleted file of more than 1 GiB"},
    {"of that type", "it holds a kind of descriptor that CRIU cannot save, such as a device's"},
    {"No space left on device", "the disk of Bobbin's state directory is full"},
});

std::string process_in(const std::string& log) {
  constexpr std::string_view kMark = "(pid: ";
  const size_t start = log.find(kMark);
  if (start == std::string::npos) return "";
  const std::string rest = log.substr(start + kMark.size(), 16);
  const auto pid = parse_number<pid_t>(rest.substr(0, rest.find(')')));
  return pid ? name_process(*pid) + ": " : "";
}

Result<std::string> ask_criu(const Words& arguments) {
  const Criu criu = TRY(Criu::open());
  TRY(criu.finish(TRY(criu.start(arguments))));
  return criu.output();
}

}  // namespace

Result<Criu> Criu::open() {
  std::string binary = TRY(Config::load()).criu();
  if (const auto trusted = open_trusted(binary, O_PATH); !trusted)
    return fail("checkpoint.criu: ", trusted.error().message, "; install CRIU 3.19 or later");
  return Criu(std::move(binary), TRY(make_memory_file()));
}

// Bobbin makes the cgroups, and holds back the packets: CRIU's own lock runs a shell, and does not outlast a
// boot.
Words Criu::options(const std::string& action, bool with_connections) {
  return {action,
          "--no-default-config",
          "-v1",
          "--images-dir=.",
          "--manage-cgroups=ignore",
          "--network-lock=skip",
          with_connections ? "--tcp-established" : "--tcp-close",
          "--skip-in-flight",
          "--file-locks",
          "--skip-file-rwx-check"};
}

// Every name on the way to the binary is root's alone, so it is safe to run by its path.
Result<> Criu::become_criu(const Words& arguments, const std::vector<int>& held) const {
  TRY(check(setsid(), "setsid"));
  TRY(leave_session_keyring());
  umask(077);
  TRY(check(close_range(3, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors"));
  for (const int each : held) TRY(check(fcntl(each, F_SETFD, 0), "pass on a descriptor"));
  Words words = {binary_};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Words environment = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"};
  return check(execve(binary_.c_str(), c_strings(words).data(), c_strings(environment).data()), "execute ",
               binary_);
}

Result<pid_t> Criu::start(const Words& arguments, const std::function<Result<>()>& prepare,
                          const std::vector<int>& held) const {
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child != 0) return child;
  if (dup2(log_.get(), STDOUT_FILENO) < 0 || dup2(log_.get(), STDERR_FILENO) < 0) _exit(1);
  const auto failed = (prepare ? prepare() : labels::execute_as(labels::kCriu)).and_then([&] {
    return become_criu(arguments, held);
  });
  (void)write_all(STDERR_FILENO, text("Error (bobbin): ", failed.error().message, "\n"));
  _exit(1);
}

Result<std::string> Criu::output() const {
  std::string bytes(kMaxLogBytes, '\0');
  TRY(check(pread(log_.get(), bytes.data(), bytes.size(), 0), "read CRIU's output"));
  std::erase(bytes, '\0');
  return bytes;
}

// A line reads "Error (FILE:LINE): MESSAGE", and may hold the names of a job's files.
Result<> Criu::finish(pid_t child) const {
  const int status = TRY(wait_for_child(child));
  if (status == 0) return {};
  const std::string log = TRY(output());
  for (const auto& [sign, cause] : kCauses) {
    if (log.find(sign) != std::string::npos) return fail(process_in(log), cause);
  }
  Words errors;
  for (const std::string& line : split(log, '\n')) {
    const size_t end = line.find("): ", line.find("Error ("));
    if (end != std::string::npos && errors.size() < kErrorsShown)
      errors.push_back(printable(line.substr(end + 3, 300)));
  }
  return fail(process_in(log), "CRIU failed",
              errors.empty() ? text(" with status ", status) : ": " + join(errors, "; "));
}

template <>
Result<> perform(const Context& /*helper*/, const op::CheckCriu& /*request*/, Call& call) {
  TRY(checkpoint::ClusterKey::load());
  const std::string version(keyed_line(TRY(ask_criu({"--version"})), "Version:").value_or(""));
  const Words numbers = split(version + ".0.0", '.');
  if (std::pair(parse_number<int>(numbers[0]).value_or(0), parse_number<int>(numbers[1]).value_or(0)) <
      kOldestCriu)
    return fail("CRIU ", quote(version), " is too old: install 3.19 or later");
  TRY(ask_criu({"check", "--no-default-config", "--feature=timens"}));
  call.answer(ask_criu({"check", "--no-default-config", "--feature=mem_dirty_track"}) ? 1 : 0);
  return {};
}

}  // namespace bobbin::helper
