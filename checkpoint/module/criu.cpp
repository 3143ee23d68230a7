#include "checkpoint/module/criu.h"

#include <sys/mman.h>
#include <unistd.h>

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

// Bobbin makes the cgroups. An established connection cannot follow a job to another address, so it comes
// back closed.
Words Criu::options(const std::string& action) {
  return {
      action,        "--no-default-config", "-v1",          "--images-dir=.",       "--manage-cgroups=ignore",
      "--tcp-close", "--skip-in-flight",    "--file-locks", "--skip-file-rwx-check"};
}

// Every name on the way to the binary is root's alone, so it is safe to run by its path.
Result<> Criu::become_criu(const Words& arguments, int held) const {
  TRY(check(setsid(), "setsid"));
  TRY(leave_session_keyring());
  umask(077);
  TRY(check(close_range(3, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors"));
  if (held != 0) TRY(check(fcntl(held, F_SETFD, 0), "pass on a lock"));
  Words words = {binary_};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Words environment = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"};
  return check(execve(binary_.c_str(), c_strings(words).data(), c_strings(environment).data()), "execute ",
               binary_);
}

Result<pid_t> Criu::start(const Words& arguments, const std::function<Result<>()>& prepare, int held) const {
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
  Words errors;
  for (const std::string& line : split(TRY(output()), '\n')) {
    const size_t end = line.find("): ", line.find("Error ("));
    if (end != std::string::npos && errors.size() < kErrorsShown)
      errors.push_back(printable(line.substr(end + 3, 300)));
  }
  return fail("CRIU failed", errors.empty() ? text(" with status ", status) : ": " + join(errors, "; "));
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
