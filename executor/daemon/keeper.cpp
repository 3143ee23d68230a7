#include "executor/daemon/keeper.h"

#include "executor/client/start_protocol.h"
#include "executor/daemon/loop.h"
#include "executor/daemon/spawn.h"

namespace bobbin::daemon {

void Keeper::set_needed(bool needed) {
  if (needed == bool(pipe_)) return;
  const auto changed = needed ? spawn() : write_all(std::exchange(pipe_, {}).get(), "\n");
  if (!changed && needed) log_line("start the daemon's keeper: " + changed.error().message);
}

Result<> Keeper::spawn() {
  FdPair ends = TRY(make_pipe());
  pipe_ = std::move(ends.second);
  return spawn_program(paths::internal_program("bobbin-admin"), {"bobbin-admin", kKeepDaemonCommand},
                       ends.first)
      .map([](pid_t /*pid*/) {});
}

}  // namespace bobbin::daemon
