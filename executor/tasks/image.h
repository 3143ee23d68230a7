// A Docker image, as an archive or the engine describes it.
#pragma once

#include "executor/json/value.h"

namespace bobbin {

// What Bobbin's init does in the engine's place.
struct ImageConfig {
  std::vector<std::string> entry_point;
  std::vector<std::string> command;
  std::string work_dir;
  std::string stop_signal;
  BOBBIN_FIELDS(entry_point, command, work_dir, stop_signal)

  // From the object that has Entrypoint and Cmd.
  static Result<ImageConfig> from(const json::Value& docker);
};

struct ArchivedImage {
  std::string digest;  // of its configuration, and so of all its content
  std::vector<std::string> names;
  ImageConfig config;
  uint64_t bytes = 0;
  uint32_t config_member = 0;  // the archive's entries, counted from 0
  std::vector<uint32_t> layer_members;
  BOBBIN_FIELDS(digest, names, config, bytes, config_member, layer_members)
};

// The image that `name` stands for; with no name, the only one.
Result<size_t> choose_image(const std::vector<ArchivedImage>& images, const std::string& name);

}  // namespace bobbin
