// bobbin-hook: see checkpoint/hook.h. It is not setuid.
#include "checkpoint/hook.h"

#include "common/environment.h"
#include "common/packets.h"
#include "common/process.h"
#include "common/start_signal.h"

namespace bobbin::checkpoint {
namespace {

Result<bool> may_go_on(std::string_view step) {
  if (step != kMounted && step != kRebuilt) return true;
  const Fd helper = TRY(own(socket(AF_UNIX, SOCK_SEQPACKET, 0), "socket"));
  TRY(check(connect(helper.get(), reinterpret_cast<const sockaddr*>(&kHookAddress), sizeof kHookAddress),
            "connect"));
  TRY(send_packet(helper, text(step, " ", environment_variable("CRTOOLS_INIT_PID"))));
  TRY(send_packet(helper, kReady));
  std::array<char, 16> buffer{};
  return TRY(receive_packet(helper, buffer)) == kGo;
}

}  // namespace
}  // namespace bobbin::checkpoint

int main() {
  using namespace bobbin::checkpoint;
  return may_go_on(bobbin::environment_variable("CRTOOLS_SCRIPT_ACTION")).value_or(false) ? 0 : 1;
}
