#include "executor/client/configuration.h"

#include <unistd.h>

#include "common/operations.h"
#include "common/packets.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/wire.h"

namespace bobbin::client {
namespace {

Result<Reply> greeting_of(const Fd& helper) {
  FdPair channel = TRY(make_packet_pair());
  const Fd null = TRY(open_path("/dev/null", O_WRONLY));
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) {
    (void)execute(helper, {"bobbin-helper"}, {}, {channel.second.get(), null.get(), null.get()});
    _exit(1);
  }
  channel.second.close();
  std::vector<char> buffer(kMaxReplyBytes);
  const auto packet = receive_packet(channel.first, buffer);
  channel.first.close();
  (void)wait_for_child(child);
  return context(packet.and_then(wire::decode<Reply>), "ask the helper for ", paths::config_file());
}

}  // namespace

Result<Config> read_config() {
  const std::string path = paths::config_file();
  const std::string helper = paths::internal_program("bobbin-helper");
  if (access(path.c_str(), R_OK) == 0 || access(path.c_str(), F_OK) < 0 || access(helper.c_str(), X_OK) < 0)
    return Config::load();
  const Reply greeting = TRY(greeting_of(TRY(open_path(helper, O_PATH))));
  if (greeting.error) return Failure(*greeting.error);
  if (!greeting.output.empty()) return Config::from_content(greeting.output);
  return fail(Cause::kConfiguration, path, " is larger than ", kMaxOutputBytes,
              " bytes, so the service account must be able to read it: run `bobbin setup` as root");
}

}  // namespace bobbin::client
