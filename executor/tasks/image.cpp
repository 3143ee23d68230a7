#include "executor/tasks/image.h"

#include <algorithm>
#include <set>

namespace bobbin {
namespace {

// Docker and Podman each add a registry of their own to a short name.
std::string shortened(std::string_view name) {
  for (const std::string_view start : {"docker.io/", "localhost/", "library/"})
    name.remove_prefix(name.starts_with(start) ? start.size() : 0);
  return text(name, name.find(':', name.rfind('/') + 1) == std::string_view::npos ? ":latest" : "");
}

// An OCI layout may give only the tag.
bool answers_to(const ArchivedImage& image, const std::string& name) {
  return image.digest == name ||
         std::any_of(image.names.begin(), image.names.end(), [&](const std::string& each) {
           return shortened(each) == shortened(name) || shortened(name).ends_with(":" + each);
         });
}

}  // namespace

Result<ImageConfig> ImageConfig::from(const json::Value& docker) {
  ImageConfig config;
  config.entry_point = TRY(context(json::to<std::vector<std::string>>(docker["Entrypoint"]), "Entrypoint"));
  config.command = TRY(context(json::to<std::vector<std::string>>(docker["Cmd"]), "Cmd"));
  config.work_dir = TRY(context(json::to<std::string>(docker["WorkingDir"]), "WorkingDir"));
  config.stop_signal = TRY(context(json::to<std::string>(docker["StopSignal"]), "StopSignal"));
  return config;
}

uint32_t count_held(const std::vector<std::string>& layers,
                    const std::vector<std::vector<std::string>>& held) {
  ptrdiff_t most = 0;
  for (const auto& each : held)
    most = std::max(
        most, std::mismatch(layers.begin(), layers.end(), each.begin(), each.end()).first - layers.begin());
  return most;
}

Result<size_t> choose_image(const std::vector<ArchivedImage>& images, const std::string& name) {
  std::set<std::string> matching;
  std::vector<std::string> all;
  size_t chosen = 0;
  for (size_t index = 0; index < images.size(); ++index) {
    const ArchivedImage& image = images[index];
    all.push_back(image.names.empty() ? image.digest : printable(join(image.names, ", ")));
    const bool fits = name.empty() || answers_to(image, name) || (images.size() == 1 && image.names.empty());
    if (fits && matching.insert(image.digest).second) chosen = index;
  }
  if (matching.size() == 1) return chosen;
  std::ranges::sort(all);
  if (name.empty()) return fail("its archives hold several images (", join(all, ", "), "): name one");
  return fail(matching.empty() ? "no image" : "more than one image", " in its archives is called ",
              quote(name), "; they hold ", join(all, ", "));
}

}  // namespace bobbin
