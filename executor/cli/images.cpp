// The commands on Docker images: images, prepare.
#include "executor/api/nodemanager.h"
#include "executor/cli/commands.h"
#include "executor/cli/stopwatch.h"
#include "executor/client/client.h"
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

}  // namespace

Result<int> images(const Options& options) {
  return show(options.prune ? "PruneImages" : "ListImages", options.json);
}

Result<int> prepare(const Options& options) {
  const auto resources = TRY(parse_resources(options));
  const api::LoadImagesParameters asked{options.ids.front(), options.user, options.image_file.value_or(""),
                                        options.image.value_or(""), resources};
  const auto loaded = client::Client().call<api::OutputReply>(api::nodemanager_method("LoadImages"), asked);
  if (loaded) return print(loaded->output + "\n").map([] { return 0; });
  remark(loaded.error().message);
  return kStatusNotPrepared;
}

}  // namespace bobbin::cli
