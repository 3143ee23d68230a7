// A container's driver, its disk and its kernel, with step() the only real part. Whatever can happen next is
// chosen at random.
#pragma once

#include <map>
#include <set>

#include "executor/daemon/life/step.h"
#include "tests/unit/support.h"

namespace bobbin::test {

class FakeNode {
 public:
  explicit FakeNode(uint64_t seed);

  // One request, one event of the node's, or one fault.
  void take_a_turn();
  // With no more faults or requests, until nothing is left to happen. The job goes on unless it is ending.
  void settle();
  void end_job(int status);

  const daemon::Record& record() const { return container_->record; }
  const daemon::Record& stored() const { return disk_; }
  bool is_frozen() const { return frozen_; }
  bool has_process() const { return process_ != 0; }
  bool has_cgroup() const { return has_cgroup_; }
  int runs() const { return runs_; }
  // Each upgrade allows a start of the new version, and one of the former.
  int runs_allowed() const { return 1 + 2 * upgrades_; }
  std::optional<int> last_status() const { return last_status_; }
  const std::set<std::pair<State, State>>& transitions() const { return transitions_; }

 private:
  struct StatusFile {
    bool is_final = false;
    bool launched = false;
    bool is_refused = false;
    std::optional<int> exit;
  };

  bool request(const daemon::event::Any& event);
  void tell(const daemon::event::Any& event);
  void perform(const daemon::effect::Any& effect);
  void obey(daemon::Order order);
  void restart_daemon();
  void ask();
  bool go_on();
  bool run_launch();
  bool read_status_file();
  bool one_in(size_t count) { return faults_ && random_.below(count) == 0; }

  Random random_;
  bool faults_ = true;
  int64_t now_ms_ = 1;
  uint64_t last_number_ = 0;
  std::set<std::pair<State, State>> transitions_;

  // These are lost with the daemon.
  std::unique_ptr<daemon::Container> container_;
  std::vector<daemon::event::Any> outcomes_;
  std::optional<daemon::event::Any> awaited_;
  uint64_t watched_ = 0;
  bool heard_start_ = false;

  // And these are not.
  daemon::Record disk_;
  bool disk_is_full_ = false;
  std::map<uint64_t, StatusFile> files_;
  uint64_t launching_ = 0;
  uint64_t process_ = 0;
  bool has_cgroup_ = false;
  bool frozen_ = false;
  bool has_term_ = false;
  int runs_ = 0;
  int upgrades_ = 0;
  std::optional<int> last_status_;
};

}  // namespace bobbin::test
