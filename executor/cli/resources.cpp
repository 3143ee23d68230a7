// The commands on resources and versions: localize, upgrade, rollback, commit, cache, link.
#include <unistd.h>

#include <climits>
#include <set>

#include "executor/cli/commands.h"
#include "executor/cli/stopwatch.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"
#include "executor/output/progress_bar.h"

namespace bobbin::cli {
namespace {

using client::Client;

Result<std::string> absolute(const std::string& url) {
  if (url.empty() || url.starts_with('/') || has_scheme(url)) return url;
  std::array<char, PATH_MAX> here{};
  if (getcwd(here.data(), here.size()) == nullptr)
    return fail_with_errno(errno, "find the current directory");
  return text(here.data(), "/", url);
}

std::vector<api::Localization> only(const std::set<std::string>& names,
                                    std::vector<api::Localization> resources) {
  std::erase_if(resources, [&](const auto& each) { return !names.contains(each.name); });
  return resources;
}

// The bar covers the `names`, and any other that it sees pending if `all`.
template <class Parameters>
Result<api::Container> call_with_bar(const char* method, const Parameters& asked, std::set<std::string> names,
                                     bool all) {
  Stopwatch stopwatch(text(all ? "upgrading " : "localizing into ", asked.id));
  ProgressBar& bar = stopwatch.bar();
  client::CallOptions call = stopwatch.options();
  if (ProgressBar::is_wanted()) {
    call.on_reply = [&](const json::Value& reply) -> Result<> {
      const auto resources = TRY(json::to<api::Container>(reply["container"])).localization;
      for (const auto& each : resources) {
        if (all && each.state == api::LocalizationState::kPending) names.insert(each.name);
      }
      bar.show(only(names, resources));
      return {};
    };
  }
  return Client().call_for_container(method, asked, call);
}

Result<int> print_if_json(const Options& options, const api::Container& container) {
  if (options.json) TRY(print_json(container));
  return 0;
}

std::string owner_of(const api::CacheEntry& entry) {
  if (entry.user.empty()) return "-";
  return entry.application.empty() ? entry.user : text(entry.user, "/", entry.application);
}

}  // namespace

Result<std::vector<api::LocalResource>> parse_resources(const Options& options) {
  std::vector<api::LocalResource> resources;
  for (const std::string& word : options.resources) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || has_scheme(word.substr(0, equals)))
      return fail("resource ", quote(without_secrets(word)), " has no name: write NAME=URL");
    const std::string url = TRY(absolute(word.substr(equals + 1)));
    resources.push_back({word.substr(0, equals), url});
  }
  return resources;
}

Result<std::optional<std::string>> parse_layout(const Options& options) {
  if (!options.image_layout) return std::nullopt;
  return TRY(absolute(*options.image_layout));
}

Result<int> localize(const Options& options) {
  const auto resources = TRY(parse_resources(options));
  const api::LocalizeParameters asked{options.ids.front(), resources, options.wait};
  std::set<std::string> names;
  for (const auto& each : asked.resources) names.insert(each.name);
  const auto container = TRY(call_with_bar("Localize", asked, names, false));
  int status = TRY(print_if_json(options, container));
  for (const auto& each : only(names, container.localization)) {
    if (each.state == api::LocalizationState::kFailed)
      status = complain({text("localize ", quote(each.name), " from ", each.url, ": ", each.diagnostics)});
    if (each.staged && !options.json)
      TRY(print(printable(text(each.name, " exists, so the new one is staged: `bobbin upgrade ", container.id,
                               "` links it")) +
                "\n"));
  }
  return status;
}

Result<int> upgrade(const Options& options) {
  api::UpgradeParameters asked{options.ids.front(), options.job,    std::nullopt,
                               options.wait,        random_hex(32), options.force};
  asked.image = options.image;
  asked.image_layout = TRY(parse_layout(options));
  if (options.probation)
    asked.probation_ms = TRY(context(parse_duration_ms(*options.probation), "--probation"));
  const auto container = TRY(call_with_bar("Upgrade", asked, {}, true));
  for (const auto& each : container.localization) {
    if (each.state == api::LocalizationState::kFailed)
      remark(text(quote(each.name), each.linked_url ? " is as it was" : " is missing",
                  ", because it failed: ", each.diagnostics));
  }
  if (container.state == State::kComplete)
    remark(text(container.id, " has ended, with status ", container.exit_status));
  return print_if_json(options, container);
}

Result<int> rollback(const Options& options) {
  const api::RollbackParameters asked{options.ids.front(), random_hex(32)};
  const auto container =
      TRY(Client().call_for_container("Rollback", asked, Stopwatch("rolling back " + asked.id).options()));
  return print_if_json(options, container);
}

// A call that the daemon did not live to answer may have done its work.
Result<int> commit(const Options& options) {
  const api::IdParameters asked{options.ids.front()};
  Client daemon;
  auto committed = daemon.call_for_container("Commit", asked);
  if (!committed && daemon.repeated()) {
    auto now = daemon.call_for_container("Status", asked);
    if (now && !now->can_roll_back && now->state != State::kComplete) committed = std::move(now);
  }
  return print_if_json(options, TRY(std::move(committed)));
}

Result<int> cache_ls(const Options& options) {
  const auto cache = TRY(Client().call<api::CacheReply>("ListCache", api::Nothing{}));
  if (options.json) return print_json(cache.entries).map([] { return 0; });
  std::vector<std::vector<std::string>> rows = {{"VISIBILITY", "OWNER", "SIZE", "LAST USED", "SOURCE"}};
  for (const auto& each : cache.entries) {
    rows.push_back({std::string(name_of(each.visibility)), owner_of(each), format_size(each.bytes),
                    each.in_use ? "in use" : each.used_at, each.url});
  }
  TRY(print(text(table(rows), format_size(cache.bytes), " of ", format_size(cache.limit_bytes), "\n")));
  return 0;
}

Result<int> cache_prune(const Options& options) {
  const auto pruned =
      TRY(Client().call<api::CacheReply>("PruneCache", api::Nothing{}, Stopwatch("pruning").options()));
  const size_t count = pruned.entries.size();
  TRY(options.json ? print_json(pruned.entries)
                   : print(text("removed ", count, count == 1 ? " entry, " : " entries, ",
                                format_size(pruned.bytes), "\n")));
  return 0;
}

}  // namespace bobbin::cli
