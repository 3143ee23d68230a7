// One service container: it passes orders to the service, believes its reports, and does itself what the
// service leaves undone.
#pragma once

#include <deque>

#include "common/clock.h"
#include "executor/daemon/life/driver.h"
#include "executor/daemon/services/child_cgroups.h"
#include "executor/daemon/services/journal.h"
#include "executor/daemon/services/link.h"

namespace bobbin::daemon {

class Service {
 public:
  Service(Core core, ContainerPtr container, const Fd& directory);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() = default;

  const Family& family() const { return family_; }
  // Takes up the service as it now is. To be called after every change to its container.
  void follow();
  void erase() const { journal_.erase(); }

  // Returns the first child. The launch's outcome says later whether they started.
  Result<uint32_t> start(Launch launch, bool end_on_failure);
  Result<> stop(const api::Selection& selection, bool force);
  api::ChildrenReply describe() const;

 private:
  // A kill that is under way. Times are on the clock that stands still while the service is paused.
  struct Pursuit {
    Duration due{};
    bool overdue = false;
    bool enforced = false;  // Bobbin found processes in its cgroup, and killed them
  };

  void keep_connecting();
  Result<> connect();
  void finish();
  void hear(const std::vector<api::Report>& reports);
  Result<> hear_one(api::Report report);
  void hear_broken(const Error& error);
  void condemn(const std::string& reason);
  void settle();
  void order_kills(const std::vector<uint32_t>& children);
  void prepare_launches();
  bool prepare(const Launch& launch);
  void order_launch(const Launch& launch);
  void tick();
  void enforce_kills();
  void sweep();
  bool is_frozen() const;
  const Limits& limits_of(uint32_t child) const { return family_.launch_of(child).limits; }

  Core core_;
  ContainerPtr container_;
  Family family_;
  Journal journal_;
  std::optional<Error> unreadable_;
  std::optional<ChildCgroups> cgroups_;
  std::optional<ServiceLink> link_;
  bool connected_ = false;
  bool finished_ = false;
  int64_t taken_up_ms_ = now_ms();

  Duration clock_{};
  std::optional<std::pair<Duration, std::string>> ultimatum_;  // when the service is killed, and why
  std::deque<uint32_t> unprepared_;                            // launches, by their first child
  uint32_t prepared_ = 0;                                      // children of the first of those
  std::map<uint32_t, Duration> unanswered_;                    // launches, and when each is given up
  std::map<uint32_t, Pursuit> pursuits_;
  std::deque<uint32_t> litter_;  // children whose cgroups are still to be removed
  Timer reconnect_;
  Timer prepare_;
  Timer tick_;
  Timer sweep_;
};

}  // namespace bobbin::daemon
