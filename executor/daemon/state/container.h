// All that the daemon knows of one container.
#pragma once

#include <cstdlib>

#include "executor/daemon/state/record.h"
#include "executor/daemon/state/terms.h"
#include "executor/events/loop.h"

namespace bobbin::daemon {

// How far the driver has come in making the kernel match the record. It is lost with the daemon.
struct Effort {
  uint64_t changes = 1;              // counts new aims, so that late news of an earlier one is recognized
  uint64_t pursuing = 0;             // that count, when the present step was begun
  bool busy = false;                 // an order is with the helper
  std::chrono::milliseconds rest{};  // before the next step
  uint64_t terminated = 0;           // the attempt that has been sent TERM
  bool links_swapped = false;
  bool holding_still = false;  // for a move
  std::optional<Result<>> held_still;
  int vfork_tries = 0;
  bool releasing = false;
  int interruptions = 0;
  int holds = 0;                 // that keep it from starting: a fault of the node's that may pass, or a move
  bool is_offered = false;       // to another node, so while it is held it claims no room
  std::optional<Error> trouble;  // why the last pause, resume, release or removal failed
  std::optional<std::string> waiting_for;
  bool waits_for_room = false;  // and not merely for a preemption to finish
};

// A change of limits or type that is under way.
struct Update {
  api::Limits limits;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  bool admitted = false;  // it has its room, and is with the helper
  Done done;
};

class Container {
  friend class Driver;
  Record record_;
  bool driven_ = false;

 public:
  Container(ContainerId name, api::Spec asked, Record first = {})
      : record_(std::move(first)), id(std::move(name)), spec(std::move(asked)) {}
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container() = default;

  // Once the driver has the container, only the driver changes its record.
  Record& draft() {
    if (driven_) std::abort();
    return record_;
  }

  const ContainerId id;
  api::Spec spec;
  const Terms terms = terms_of(spec);
  const Record& record = record_;

  // The rest is lost with the daemon.
  Effort effort;
  bool stored = true;  // the database has its latest record
  bool erased = false;
  std::vector<Fd> attachments;
  pid_t inherit_from = 0;
  bool awaits_client = false;  // the client of an earlier daemon may yet come back for it
  int unsent_results = 0;
  bool result_delivered = false;
  std::optional<std::string> unsettled;  // what one end of a move lacks from the other
  bool told_to_end = false;              // by its NodeManager
  std::optional<Update> update;
  std::vector<std::function<bool()>> waiters;

  State state() const { return record.state; }
  bool is_complete() const { return record.is_complete(); }
  bool is_service() const { return spec.service.has_value(); }
  bool is_movable() const { return spec.isolation == Isolation::kMovable; }
  bool is_opportunistic() const { return spec.execution_type == ExecutionType::kOpportunistic; }
  bool lacks_attachments() const { return spec.attach && attachments.empty() && !record.moves->checkpoint; }
  bool removes_itself() const { return spec.auto_remove && !record.exit.left_results; }
  const std::vector<std::string>& command() const {
    return record.upgrade->command.empty() ? spec.command : record.upgrade->command;
  }
  const std::string& application() const { return spec.application ? *spec.application : id.str(); }
  // Empty outside YARN. A localizer's id goes on after a dot.
  std::string yarn_application() const {
    return spec.nodemanager ? yarn_application_of(id.str().substr(0, id.str().find('.'))) : "";
  }
};

using ContainerPtr = std::shared_ptr<Container>;

// For a call that is yet to be answered: asks `waiter` now and after every change, until it says true.
void wait_on(const ContainerPtr& container, std::function<bool()> waiter);
void wake_waiters(const ContainerPtr& container);

}  // namespace bobbin::daemon
