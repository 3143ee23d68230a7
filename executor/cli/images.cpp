// The commands on Docker images: images, prepare, cache attributes.
#include <set>

#include "executor/api/nodemanager.h"
#include "executor/cli/commands.h"
#include "executor/cli/stopwatch.h"
#include "executor/client/client.h"
#include "executor/client/configuration.h"
#include "executor/json/units.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

Result<int> show(const char* method, bool json) {
  const auto images = TRY(client::Client().call<api::ImagesReply>(method, api::Nothing{},
                                                                  Stopwatch("asking Docker").options()))
                          .images;
  if (json) return print_json(images).map([] { return 0; });
  std::vector<std::vector<std::string>> rows = {{"ID", "FROM", "SIZE", "LAST USED", "NAMES"}};
  for (const auto& each : images) {
    rows.push_back({each.id.substr(0, 19), each.loaded ? "archive" : "engine",
                    each.bytes > 0 ? format_size(each.bytes) : "-",
                    each.in_use ? "in use" : each.used_at.value_or("-"),
                    join(each.tags.empty() ? each.names : each.tags, " ")});
  }
  return print(table(rows)).map([] { return 0; });
}

// FNV-1a, as in the plug-in's CachedFiles. A collision only misleads a preference.
std::string attribute_for(std::string_view url) {
  uint64_t hash = 14'695'981'039'346'656'037U;
  url = url.substr(0, url.find('#'));
  for (const std::string_view ending : {"/index.json", "/"})
    url.remove_suffix(url.ends_with(ending) ? ending.size() : 0);
  for (const unsigned char each : url) hash = (hash ^ each) * 1'099'511'628'211U;
  return text("NODE_ATTRIBUTE:bobbin-", hash, ",STRING,held\n");
}

}  // namespace

Result<int> images(const Options& options) {
  return show(options.prune ? "PruneImages" : "ListImages", options.json);
}

// The ResourceManager keeps every node's attributes, so only the latest are given.
Result<int> cache_attributes(const Options& /*options*/) {
  constexpr size_t kMost = 256;
  client::Client daemon;
  std::set<std::string> lines;
  if (TRY(client::read_config()).has_docker()) {
    for (const auto& each :
         daemon.call<api::ImagesReply>("ListImages", api::Nothing{}).value_or(api::ImagesReply{}).images) {
      if (each.public_layout && lines.size() < kMost) lines.insert(attribute_for(*each.public_layout));
    }
  }
  for (const auto& each : TRY(daemon.call<api::CacheReply>("ListCache", api::Nothing{})).entries) {
    if (each.visibility == Visibility::kPublic && lines.size() < kMost) lines.insert(attribute_for(each.url));
  }
  return print(join({lines.begin(), lines.end()}, "")).map([] { return 0; });
}

Result<int> prepare(const Options& options) {
  const auto resources = TRY(parse_resources(options));
  const std::string layout = options.image_layout.value_or("");
  const api::LoadImagesParameters asked{
      options.ids.front(),        options.user, options.image_file.value_or(""),
      options.image.value_or(""), resources,    layout};
  const auto loaded = client::Client().call<api::OutputReply>(api::nodemanager_method("LoadImages"), asked);
  if (loaded) return print(loaded->output + "\n").map([] { return 0; });
  remark(loaded.error().message);
  return kStatusNotPrepared;
}

}  // namespace bobbin::cli
