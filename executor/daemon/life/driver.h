// The one place where a container's record changes: an event goes through step(), the new record is stored,
// its effects are performed, and the features are told.
#pragma once

#include "executor/daemon/life/step.h"
#include "executor/daemon/runtime/core.h"

namespace bobbin::daemon {

// The rest of the daemon, as the driver sees it.
class Features {
 public:
  virtual ~Features() = default;
  // A new container, or a transition. It must not cause another.
  virtual void entered_state(const ContainerPtr& container) = 0;
  // That, or any other change, such as its erasure.
  virtual void changed(const ContainerPtr& container) = 0;
  virtual void admit(const ContainerPtr& container) = 0;
  virtual void swap_links(const ContainerPtr& container, const Done& done) = 0;
};

class Driver : public JobNews {
 public:
  // `core` need not be whole until the first call.
  Driver(const Core& core, Features& features) : core_(core), features_(features) {}

  // `starts` if it need not wait.
  Result<> add(const ContainerPtr& container, bool starts = false);
  // Takes up a container that an earlier daemon left.
  void recover(const ContainerPtr& container);
  Result<> erase(const ContainerPtr& container);

  // For what is asked for, and may be refused.
  Result<> request(const ContainerPtr& container, const event::Any& event);
  // For what has happened, or must.
  void tell(const ContainerPtr& container, const event::Any& event);

  // A feature's own part. What it changes there is stored by save(), or with the next step.
  template <class T>
  T& edit(const ContainerPtr& container) {
    core_.registry.recount(container);
    return std::get<Part<T>&>(container->record_.fields()).edit();
  }
  // On a full disk the change stands, and retry_saves() catches up.
  void save(const ContainerPtr& container);
  // If these cannot be stored, they do not happen.
  template <class T>
  Result<> replace(const ContainerPtr& container, T part) {
    std::swap(edit<T>(container), part);
    auto saved = core_.store.save_record(*container);
    saved ? announce(container, false) : std::swap(edit<T>(container), part);
    return saved;
  }
  Result<> set_allocation(const ContainerPtr& container, ExecutionType type, const api::Limits& limits);
  void retry_saves();

  // For the timeline. The second also sets `waiting_for`.
  static void note(Container& container, std::string_view what);
  static void note_wait(Container& container, std::string what);
  // For a change that is not stored.
  void wake(const ContainerPtr& container);

 private:
  // What a container's Effort waits for, if not for the helper.
  struct Wait {
    Timer timer;
    std::unique_ptr<CgroupWatch> freezing;
  };

  void hear_started(const ContainerPtr& container, const Started& started) override;
  void hear_ended(const ContainerPtr& container, const Ending& ending) override;
  Facts facts_for(const Container& container, const event::Any& event);
  Result<> store(const ContainerPtr& container, Keep keep, bool is_new);
  void announce(const ContainerPtr& container, bool entered_state);
  void perform(const ContainerPtr& container, const effect::Any& effect);
  void give(const ContainerPtr& container, Order order);
  void await_frozen(const ContainerPtr& container);

  const Core& core_;
  Features& features_;
  std::map<ContainerPtr, Wait> waits_;
  std::vector<ContainerPtr> unstored_;
};

}  // namespace bobbin::daemon
