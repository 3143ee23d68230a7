// The part of a container's record that docker/ owns.
#pragma once

#include "executor/tasks/image.h"

namespace bobbin::daemon {

struct ImagePart {
  std::string id;  // what the engine is to run
  ImageConfig config;
  std::string network;
  std::vector<std::string> archives;  // the resources' names
  BOBBIN_FIELDS(id, config, network, archives)
};

}  // namespace bobbin::daemon
