// The part of a container's record that docker/ owns.
#pragma once

#include "executor/tasks/image.h"

namespace bobbin::daemon {

struct ImagePart {
  std::string id;  // what the engine is to run
  ImageConfig config;
  std::string network;
  std::vector<std::string> archives;  // the resources' names
  // What an upgrade has put in the place of the spec's `image` and `image_layout`.
  std::optional<std::string> name;
  std::optional<std::string> layout;
  bool is_upgraded = false;
  BOBBIN_FIELDS(id, config, network, archives, name, layout, is_upgraded)
};

}  // namespace bobbin::daemon
