// PREPARING: gets a Docker container its image, from its own archives or by name from the engine.
#pragma once

#include "executor/api/nodemanager.h"
#include "executor/daemon/docker/shipment.h"
#include "executor/daemon/life/driver.h"

namespace bobbin::daemon {

class Preparation {
 public:
  Preparation(Core core, Images& images) : core_(core), images_(images) {}

  // For a container that is new, recovered or changed, as when one of its resources has arrived.
  void follow(const ContainerPtr& container);

  // For the plug-in, ahead of a NodeManager's launch. `done` gets the image's id.
  Result<> load_for(const api::LoadImagesParameters& asked,
                    std::function<void(const Result<std::string>&)> done);

 private:
  struct Effort {
    std::optional<std::vector<std::string>> archives;  // the resources' names
    std::shared_ptr<Shipment> shipment;
    bool asked_engine = false;
  };
  struct Reservation {
    std::shared_ptr<Shipment> shipment;
    Timer expiry;
  };

  Result<> advance(const ContainerPtr& container);
  Result<> ask_engine(const ContainerPtr& container, bool pulled);
  Result<> finish(const ContainerPtr& container, const std::string& image, const ImageConfig& config);
  void give_up_unless(const Result<>& outcome, const ContainerPtr& container);

  Core core_;
  Images& images_;
  Scans scans_{core_};
  std::map<ContainerPtr, Effort> efforts_;
  std::map<std::string, Reservation> reservations_;  // by container id, until its launch
};

}  // namespace bobbin::daemon
