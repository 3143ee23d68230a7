// PREPARING: gets a Docker container its image, from its own archives, from a layout, or by name from the
// engine.
#pragma once

#include "executor/api/nodemanager.h"
#include "executor/daemon/docker/pulls.h"
#include "executor/daemon/docker/shipment.h"
#include "executor/daemon/life/driver.h"

namespace bobbin::daemon {

class Preparation {
 public:
  Preparation(Core core, Cache& cache, Images& images)
      : core_(core), images_(images), layouts_(core, cache, images) {}
  Result<> load_records() { return pulls_.load_records(); }

  // For a container that is new, recovered or changed, as when one of its resources has arrived.
  void follow(const ContainerPtr& container);

  // For the plug-in, ahead of a NodeManager's launch. `done` gets the image's id.
  Result<> load_for(api::LoadImagesParameters asked,
                    const std::function<void(const Result<std::string>&)>& done);

  // Gets the image that an upgrade changes to, if it does, while the job still runs. `done` may be called at
  // once.
  void load_next(const ContainerPtr& container, const api::UpgradeParameters& asked,
                 const std::function<void(const Result<std::optional<ImagePart>>&)>& done);

 private:
  using Found = std::function<void(const Result<Images::Loaded>&)>;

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
  void find_by_name(const ContainerPtr& container, const std::string& image, const Found& found);
  void load_ahead(const api::LoadImagesParameters& asked, const Found& found);
  Result<> finish(const ContainerPtr& container, const std::string& image, const ImageConfig& config);
  void give_up_unless(const Result<>& outcome, const ContainerPtr& container);

  Core core_;
  Images& images_;
  Layouts layouts_;
  Pulls pulls_{core_, images_};
  Scans scans_{core_};
  std::map<ContainerPtr, Effort> efforts_;
  std::map<std::string, Reservation> reservations_;  // by container id, until its launch
};

}  // namespace bobbin::daemon
