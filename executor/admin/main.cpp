// bobbin-admin: the parts of `bobbin` that need shared libraries, kept apart so that `bobbin` starts fast.
#include <unistd.h>

#include "common/paths.h"
#include "executor/accounts/command.h"
#include "executor/admin/admin.h"
#include "executor/admin/gc.h"
#include "executor/admin/hierarchies.h"
#include "executor/admin/seccomp_profile.h"
#include "executor/client/start_protocol.h"
#include "executor/output/output.h"

namespace bobbin::admin {
namespace {

Result<> renew_silences() {
  const std::string program = paths::internal_program("bobbin-connections");
  if (access(program.c_str(), F_OK) < 0 || access(paths::images_directory().c_str(), F_OK) < 0) return {};
  return run_command({program}).map([](const std::string& /*said*/) {});
}

// What a reboot has taken away.
Result<> boot() {
  Result<> renewed = renew_silences();
  const Config config = TRY(Config::load());
  TRY(prepare_hierarchies(config, TRY(configured_service(config))));
  return renewed;
}

Result<int> dispatch(const std::vector<std::string>& words) {
  const std::string command = words.empty() ? "" : words[0];
  const bool json = words.size() > 1 && words[1] == "json";
  if (command == kStartDaemonCommand)
    return write_all(STDOUT_FILENO, encode_start_answer(start_daemon())).map([] { return 0; });
  if (command == "setup" && words.size() == 3)
    return context(setup(TRY(json::parse_as<SetupRequest>(words[2])), json), "setup").map([] { return 0; });
  if (command == "shutdown") return start_daemon(false).map([] { return 0; });
  if (command == "boot") return context(boot(), "boot").map([] { return 0; });
  if (command == kKeepDaemonCommand) return keep_daemon().map([] { return 0; });
  if (command == "doctor" && words.size() == 3)
    return context(doctor(TRY(json::parse_as<DoctorRequest>(words[2])), json), "doctor");
  if (command == "seccomp") {
    const std::string profile = TRY(read_all(Fd(STDIN_FILENO), kMaxConfigBytes));
    return print_json(TRY(context(compile_profile(profile), "the seccomp profile"))).map([] { return 0; });
  }
  if (command == "gc" && words.size() == 3) return gc(TRY(json::parse_as<GcRequest>(words[2])), json);
  return fail("only `bobbin` starts this program");
}

}  // namespace
}  // namespace bobbin::admin

int main(int count, char** arguments) {
  const auto status = bobbin::admin::dispatch({arguments + std::min(count, 1), arguments + count});
  return status ? *status : bobbin::complain(status.error());
}
