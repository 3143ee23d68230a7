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

// A layer as an OCI manifest names it.
struct Blob {
  std::string digest;
  uint64_t size = 0;
  std::string compression;  // "gzip", "zstd", or empty
  BOBBIN_FIELDS(digest, size, compression)
};

struct ArchivedImage {
  std::string digest;  // of its configuration, and so of all its content
  std::vector<std::string> names;
  ImageConfig config;
  uint64_t bytes = 0;
  uint32_t config_member = 0;  // the archive's entries, counted from 0
  std::vector<uint32_t> layer_members;
  std::vector<std::string> layers;  // the digests of their content, the lowest first
  std::vector<Blob> blobs;          // only from a layout
  uint32_t left_out = 0;            // of the lowest layers, which have no member: the engine has them
  BOBBIN_FIELDS(digest, names, config, bytes, config_member, layer_members, layers, blobs, left_out)
};

// How many of the lowest `layers` are also the lowest of one of `held`. A layer means nothing without those
// beneath it.
uint32_t count_held(const std::vector<std::string>& layers,
                    const std::vector<std::vector<std::string>>& held);

// The image that `name` stands for; with no name, the only one.
Result<size_t> choose_image(const std::vector<ArchivedImage>& images, const std::string& name);

}  // namespace bobbin
