#include "executor/localizer/oci.h"

#include <sys/utsname.h>

#include "executor/archives/digest.h"

namespace bobbin::localizer {

using json::Value;

std::string string_at(const Value& value) { return json::to<std::string>(value).value_or(""); }

std::string blob_of(const Value& descriptor) {
  std::string digest = string_at(descriptor["digest"]);
  std::replace(digest.begin(), digest.end(), ':', '/');
  return "blobs/" + digest;
}

// An index also lists other processors' images, and attestations.
bool runs_here(const Value& platform) {
  utsname system{};
  uname(&system);
  const std::string_view machine = system.machine;
  const std::string_view here = machine == "x86_64" ? "amd64" : machine == "aarch64" ? "arm64" : machine;
  const std::string architecture = string_at(platform["architecture"]);
  return architecture.empty() || (architecture == here && string_at(platform["os"]) == "linux");
}

std::vector<std::string> names_in(const Value& descriptor) {
  std::vector<std::string> names;
  for (const char* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
    const std::string name = string_at(descriptor["annotations"][key]);
    if (!name.empty() && !contains(names, name)) names.push_back(name);
  }
  return names;
}

Result<ArchivedImage> describe_image(const std::string& config) {
  const Value described = TRY(context(json::parse(config), "the image's configuration"));
  ArchivedImage image;
  image.digest = "sha256:" + TRY(sha256_of(config));
  image.config = TRY(context(ImageConfig::from(described["config"]), "the image's configuration"));
  image.layers = json::to<std::vector<std::string>>(described["rootfs"]["diff_ids"])
                     .value_or(std::vector<std::string>());
  return image;
}

}  // namespace bobbin::localizer
