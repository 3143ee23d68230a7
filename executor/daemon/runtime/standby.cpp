#include "executor/daemon/runtime/standby.h"

#include "executor/daemon/runtime/spawner.h"

namespace bobbin::daemon {

void Standby::need(For reason, const Container* container, bool needed) {
  if (supervised_) return;
  needed ? void(needs_.emplace(reason, container)) : void(needs_.erase({reason, container}));
  if (needs_.empty()) return dismiss();
  if (const auto spawned = pipe_ ? Result<>() : spawn(); !spawned)
    log_line("start the process that restarts a crashed daemon: " + spawned.error().message);
}

void Standby::dismiss() {
  if (pipe_) (void)write_all(std::exchange(pipe_, {}).get(), "\n");
}

Result<> Standby::spawn() {
  FdPair ends = TRY(make_pipe());
  pipe_ = std::move(ends.second);
  return spawner::start(spawner::Program::kStandby, ends.first).map([](pid_t /*pid*/) {});
}

}  // namespace bobbin::daemon
