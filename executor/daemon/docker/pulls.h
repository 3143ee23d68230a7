// Images that are asked for by name. What a user's own credentials have pulled is run only for users who can
// pull from that repository too.
#pragma once

#include "executor/daemon/runtime/core.h"

namespace bobbin::daemon {

class Pulls {
 public:
  struct Wish {
    std::string user;
    std::string image;
    std::string login;
    Action pulling;
    std::function<void(const Result<ImageConfig>&)> done;
  };

  explicit Pulls(Core core) : core_(core) {}
  Result<> load_records();

  // Pulls the image if the engine lacks it, or the user has yet to show that they may have it.
  void find(const Wish& wish, bool pulled = false);

 private:
  void pull(const Wish& wish);

  Core core_;
  std::map<std::string, ImageRecord> repositories_;
  std::map<std::string, int> pulling_;  // with credentials
};

}  // namespace bobbin::daemon
