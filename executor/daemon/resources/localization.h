// A container's resources, from PENDING to their links. Those given to `run` hold the job back in LOCALIZING,
// and its init links them. Later ones are linked by the helper once the job is there.
#pragma once

#include "executor/daemon/life/driver.h"
#include "executor/daemon/resources/fetcher.h"

namespace bobbin::daemon {

class Localization {
 public:
  Localization(Core core, Cache& cache) : core_(core), cache_(cache) {}

  // Takes up a container that is new, or that an earlier daemon left.
  void take_up(const ContainerPtr& container);
  Result<> add(const ContainerPtr& container, const std::vector<api::LocalResource>& asked);

  void follow(const ContainerPtr& container);

 private:
  // What is under way for one container.
  struct Effort {
    std::set<uint32_t> fetching;
    std::map<uint32_t, Error> failures;
    bool linking = false;
    int interruptions = 0;
    bool advancing_soon = false;
    Timer telling;  // waiters, of progress
  };

  void advance_soon(const ContainerPtr& container);
  void advance(const ContainerPtr& container);
  void start_fetches(const ContainerPtr& container);
  void hear_progress(const ContainerPtr& container, uint32_t number, const task::Transfer& transfer);
  void hear_fetched(const ContainerPtr& container, uint32_t number, const Result<CacheEntry>& entry);
  void settle_failures(const ContainerPtr& container);

  void link_next(const ContainerPtr& container);
  void hear_linked(const ContainerPtr& container, const std::vector<uint32_t>& numbers,
                   const Result<task::Answer>& answer);

  Core core_;
  Cache& cache_;
  Fetcher fetcher_{core_, cache_};
  std::map<ContainerPtr, Effort> efforts_;
};

}  // namespace bobbin::daemon
