// Images that are published as OCI layouts. A user is spared a layer only if they have brought it before, or
// it is public.
#pragma once

#include "executor/daemon/docker/images.h"
#include "executor/daemon/resources/cache.h"

namespace bobbin::daemon {

class Layouts {
 public:
  struct Listener {
    std::function<void(const task::Transfer&)> progress;
    std::function<void(const Result<Images::Loaded>&)> done;
  };

  Layouts(Core core, Cache& cache, Images& images) : core_(core), cache_(cache), images_(images) {}

  // Those who ask while a fetch runs share the next, which then finds that the layers are there.
  void load(const std::string& user, const std::string& url, const std::string& image, Listener listener);

 private:
  struct Flight {
    std::string user;
    Source source;
    std::string image;
    std::vector<Listener> listeners;
    bool whole = false;  // The engine did not have the layers that were left out.
    int interruptions = 0;
  };
  using FlightPtr = std::shared_ptr<Flight>;

  void begin(const FlightPtr& flight);
  void fetch(const FlightPtr& flight, const CacheEntry& entry);
  void hand_to_engine(const FlightPtr& flight, const CacheEntry& entry, const ArchivedImage& image);
  void land(const FlightPtr& flight, const Result<Images::Loaded>& outcome);

  Core core_;
  Cache& cache_;
  Images& images_;
  std::map<std::string, std::vector<FlightPtr>> queues_;  // for each user and URL; the first is running
};

}  // namespace bobbin::daemon
