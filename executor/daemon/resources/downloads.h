// What all fetches into the cache share. Wherever a user's name is empty, the entry is public.
#pragma once

#include "executor/daemon/runtime/workers.h"
#include "executor/daemon/state/cache_entry.h"

namespace bobbin::daemon {

constexpr int kMaxInterruptedFetches = 5;

std::string owners_directory(const std::string& cache_dir, const std::string& user);
// A worker that is stopped, or stuck on a mount, must not keep a source from other users for ever.
Duration patience_with_fetches(const Settings& settings);

task::Fetch fetch_into(const CacheEntry& entry, const Source& source, const Settings& settings);
// It runs as the entry's owner.
std::shared_ptr<Worker> start_localizer(const Core& core, const CacheEntry& entry,
                                        const task::LocalizerTask& work, Worker::Heard heard);

}  // namespace bobbin::daemon
