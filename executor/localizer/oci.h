// The documents of an OCI image.
#pragma once

#include "executor/tasks/image.h"

namespace bobbin::localizer {

constexpr int kMaxSteps = 8;  // through links, or through indexes of indexes

std::string string_at(const json::Value& value);
// Its path in a layout.
std::string blob_of(const json::Value& descriptor);
// For a descriptor's platform, or an image's configuration.
bool runs_here(const json::Value& platform);
std::vector<std::string> names_in(const json::Value& descriptor);

// All that the configuration says of it.
Result<ArchivedImage> describe_image(const std::string& config);

}  // namespace bobbin::localizer
