// The stock service's children: it starts, signals and reaps them.
#pragma once

#include "executor/service/child_logs.h"
#include "executor/service/worlds.h"

namespace bobbin::service {

class Supervisor {
 public:
  Supervisor(Loop& loop, Outbox& outbox, Mailbox& mailbox, Worlds& worlds);

  Result<> launch(const api::LaunchChildContainer& order);
  void kill(const api::KillChildContainer& order);
  void signal_all(int number);
  void reap();
  size_t running() const { return running_.size(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Running {
    pid_t pid = 0;
    bool stopped = false;             // on request
    std::optional<api::Report> exit;  // held back while the rest of its process group finishes
    Clock::time_point ended;
    bool has_grace = false;  // its sender of TERM decides when the KILL comes
    bool told_to_end = false;
  };

  Spawned spawn(const api::LaunchChildContainer& order);
  Result<Outputs> open_outputs(const api::LaunchChildContainer& order);
  void note_exit(uint32_t child, Running& running, int wait_status);
  static bool has_leftovers(Running& running);
  void report_exit(uint32_t child, api::Report report);

  Loop& loop_;
  Outbox& outbox_;
  Mailbox& mailbox_;
  Worlds& worlds_;
  ChildLogs logs_;
  std::vector<std::string> environment_;
  uint32_t next_child_ = 0;
  std::map<uint32_t, Running> running_;
  Timer next_look_;
};

}  // namespace bobbin::service
