#include "executor/daemon/resources/downloads.h"

namespace bobbin::daemon {

std::string owners_directory(const std::string& cache_dir, const std::string& user) {
  return user.empty() ? cache_dir + "/public" : text(cache_dir, "/private/", user);
}

Duration patience_with_fetches(const Settings& settings) {
  return std::chrono::milliseconds(2 * uint64_t{settings.bounds.timeout_ms}) + std::chrono::seconds(30);
}

task::Fetch fetch_into(const CacheEntry& entry, const Source& source, const Settings& settings) {
  return {source,          entry.user.empty() ? settings.cache_user : entry.user,
          entry.directory, {},
          settings.bounds, settings.route};
}

std::shared_ptr<Worker> start_localizer(const Core& core, const CacheEntry& entry,
                                        const task::LocalizerTask& work, Worker::Heard heard) {
  return Worker::start(core,
                       op::StartLocalizer{entry.user.empty() ? std::nullopt : std::optional(entry.user)},
                       seal(work), std::move(heard), patience_with_fetches(core.settings));
}

}  // namespace bobbin::daemon
