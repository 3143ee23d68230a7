// Images that are asked for by name. What a user's own credentials have pulled is run only for users who can
// pull from that repository too.
#pragma once

#include <set>

#include "executor/daemon/docker/images.h"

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

  Pulls(Core core, const Images& images) : core_(core), images_(images) {}
  Result<> load_records();

  // Pulls the image if the engine lacks it, or the user has yet to show that they may have it.
  void find(const Wish& wish, bool pulled = false);

 private:
  void pull(const Wish& wish);
  void hear_pulled(const Wish& wish, const std::string& key, const Result<>& pulled);
  Result<> claim_layers(const Wish& wish, const std::vector<std::string>& layers);
  bool is_only_anothers(const std::string& layer, const std::string& user) const;

  Core core_;
  const Images& images_;
  std::map<std::string, RepositoryRecord> repositories_;  // by key
  std::multiset<std::string> pulling_;
};

}  // namespace bobbin::daemon
