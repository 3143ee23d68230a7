// One image of an OCI layout, read blob by blob.
#pragma once

#include <functional>

#include "executor/archives/digest.h"
#include "executor/tasks/image.h"

namespace bobbin::localizer {

// Opens a file of the layout, by its path in there. It may fail for one of more than `max_bytes`.
using OpenInLayout = std::function<Result<Fd>(const std::string& path, uint64_t max_bytes)>;

struct LayoutImage {
  ArchivedImage image;  // with no members
  std::string config;
};

// Reads the index, the manifest and the configuration. With no `name`, the layout must have one image.
Result<LayoutImage> find_in_layout(const OpenInLayout& open, const std::string& name);

// Hands the blob to `take`, and then fails if it was not what its size and digest say.
Result<> read_blob(const OpenInLayout& open, const Blob& blob, const Take& take);

}  // namespace bobbin::localizer
