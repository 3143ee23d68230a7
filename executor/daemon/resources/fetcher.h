// Brings sources into the cache. One fetch runs for a source at a time, and those who ask meanwhile share the
// next: it finds the first one's copy, and checks that the source has not changed since.
#pragma once

#include <list>

#include "executor/daemon/resources/cache.h"
#include "executor/daemon/runtime/workers.h"

namespace bobbin::daemon {

class Fetcher {
 public:
  struct Wish {
    Source source;
    std::string user;
    std::string application;
    std::string cache_dir;
  };
  struct Listener {
    ContainerPtr container;
    uint32_t number = 0;  // of its resource
    std::function<void(const task::Transfer&)> progress;
    std::function<void(const Result<CacheEntry>&)> done;
  };

  Fetcher(Core core, Cache& cache) : core_(core), cache_(cache) {}

  // The listener hears from the loop, never during this call.
  void fetch(Wish wish, Listener listener);
  // Forgets these listeners, and stops what no one else wants.
  void withdraw(const std::function<bool(const Listener&)>& unwanted);

 private:
  struct Flight {
    Wish wish;
    std::string key;
    std::vector<Listener> listeners;
    bool running = false;
    int interruptions = 0;
    bool made_room = false;
    std::shared_ptr<Worker> worker;
  };
  using FlightAt = std::list<Flight>::iterator;

  void dispatch_soon();
  void dispatch();
  task::Cached cached(const Flight& flight) const;
  bool is_worth_a_look(const Flight& flight) const;
  void look(const std::vector<FlightAt>& flights);
  void prepare_directory(FlightAt flight);
  void download(FlightAt flight);
  void hear_download(FlightAt flight, const std::string& directory, const Result<task::Answer>& answer);
  void reuse(FlightAt flight);
  void land(FlightAt flight, const Result<CacheEntry>& outcome);
  void share(const Flight& finished, const CacheEntry& entry);

  Core core_;
  Cache& cache_;
  std::list<Flight> flights_;
  std::map<std::pair<std::string, bool>, uint32_t> running_;  // for each user, local and not
  bool dispatching_soon_ = false;
};

}  // namespace bobbin::daemon
