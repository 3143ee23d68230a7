#include "executor/daemon/resources/fetcher.h"

#include "executor/daemon/resources/downloads.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

bool is_public(const Fetcher::Wish& wish) { return wish.source.visibility == Visibility::kPublic; }
bool is_local(const Fetcher::Wish& wish) { return wish.source.scheme == Scheme::kFile; }

std::string application_of(const Fetcher::Wish& wish) {
  return wish.source.visibility == Visibility::kApplication ? wish.application : "";
}

std::string owner_of(const Fetcher::Wish& wish) { return is_public(wish) ? "" : wish.user; }
std::string directory_of(const Fetcher::Wish& wish) {
  return owners_directory(wish.cache_dir, owner_of(wish));
}

// No part but the last can hold a line break.
std::string key_of(const Fetcher::Wish& wish) {
  return text(directory_of(wish), "\n", application_of(wish), "\n", wish.source.identity());
}

CacheEntry new_entry(const Fetcher::Wish& wish) {
  return {text(directory_of(wish), "/", random_hex(24)),
          wish.source.file_name(),
          "",
          without_secrets(wish.source.location) + (wish.source.archive ? "#archive" : ""),
          wish.source.visibility,
          owner_of(wish),
          application_of(wish)};
}

const task::Fetched* fetched_in(const Result<task::Answer>& answer) {
  return answer ? std::get_if<task::Fetched>(&*answer) : nullptr;
}

}  // namespace

void Fetcher::fetch(Wish wish, Listener listener) {
  std::string key = key_of(wish);
  auto flight = std::find_if(flights_.begin(), flights_.end(), [&](const Flight& each) {
    return !each.running && each.key == key && each.wish.user == wish.user &&
           each.wish.source.location == wish.source.location;
  });
  if (flight == flights_.end()) flight = flights_.insert(flight, {std::move(wish), std::move(key)});
  flight->listeners.push_back(std::move(listener));
  dispatch_soon();
}

void Fetcher::withdraw(const std::function<bool(const Listener&)>& unwanted) {
  for (Flight& flight : flights_) std::erase_if(flight.listeners, unwanted);
  flights_.remove_if([](const Flight& each) { return each.listeners.empty() && !each.running; });
  std::set<std::string_view> wanted;
  for (const Flight& flight : flights_) {
    if (!flight.listeners.empty()) wanted.insert(flight.key);
  }
  for (const Flight& flight : flights_) {
    if (flight.worker && !wanted.contains(flight.key)) flight.worker->cancel();
  }
}

void Fetcher::dispatch_soon() {
  if (!std::exchange(dispatching_soon_, true)) core_.loop.post([this] { dispatch(); });
}

// The limit is for each user, so that no one's slow servers hold up another's, or their own local files.
void Fetcher::dispatch() {
  dispatching_soon_ = false;
  std::map<ContainerPtr, std::vector<FlightAt>> batches;
  for (auto next = flights_.begin(); next != flights_.end();) {
    const auto flight = next++;
    uint32_t& running = running_[{flight->wish.user, is_local(flight->wish)}];
    if (flight->running || running >= core_.settings.parallel_fetches || cache_.is_busy(flight->key))
      continue;
    flight->running = true;
    ++running;
    cache_.set_busy(flight->key, true);
    if (!is_worth_a_look(*flight)) {
      prepare_directory(flight);
      continue;
    }
    auto& batch = batches[flight->listeners.front().container];
    batch.push_back(flight);
    if (batch.size() == task::Look::kMost) look(std::exchange(batch, {}));
  }
  for (const auto& [container, batch] : batches) {
    if (!batch.empty()) look(batch);
  }
}

task::Cached Fetcher::cached(const Flight& flight) const {
  const CacheEntry* entry = cache_.find(flight.key);
  return entry != nullptr
             ? task::Cached{entry->path(), entry->version, entry->user.empty() ? 0 : entry->fetched_ms}
             : task::Cached{};
}

// A remote source with a digest cannot be stale.
bool Fetcher::is_worth_a_look(const Flight& flight) const {
  const bool known = cache_.find(flight.key) != nullptr;
  return is_local(flight.wish) ? known || is_public(flight.wish)
                               : known && !flight.wish.source.sha256.empty();
}

// The worker starts sooner than the localizer, and as the user: so a public file is also one that this user
// may read. One serves a container's sources together. If it hangs on one of them, each gets its own.
void Fetcher::look(const std::vector<FlightAt>& flights) {
  task::Look work;
  for (const auto each : flights)
    work.sources.push_back({is_local(each->wish) ? each->wish.source.location : "", cached(*each)});
  auto heard = [this, flights](const Result<task::Answer>& answer) {
    for (size_t index = 0; index < flights.size(); ++index) {
      const auto is_good = outcome_of_item(answer, index);
      if (!answer && flights.size() > 1) {
        look({flights[index]});
      } else if (!is_good) {
        land(flights[index], Failure(is_good.error()));
      } else {
        *is_good ? reuse(flights[index]) : prepare_directory(flights[index]);
      }
    }
  };
  Worker::start(core_, op::StartWorker{flights.front()->wish.user}, seal(task::Task{work}), heard,
                patience_with_fetches(core_.settings));
}

void Fetcher::prepare_directory(FlightAt flight) {
  const Wish& wish = flight->wish;
  if (is_public(wish)) return download(flight);
  core_.helper.perform(op::MakeDirectories{wish.user, {{directory_of(wish), 0700}}},
                       [this, flight](const Result<>& made) {
                         made ? download(flight) : land(flight, Failure(made.error()));
                       });
}

void Fetcher::download(FlightAt flight) {
  const Wish& wish = flight->wish;
  const CacheEntry entry = new_entry(wish);
  const auto begun = flight->listeners.empty() ? fail("it is no longer wanted") : cache_.begin(entry);
  if (!begun) return land(flight, Failure(begun.error()));
  task::Fetch work = fetch_into(entry, wish.source, core_.settings);
  work.cached = cached(*flight);
  flight->worker =
      start_localizer(core_, entry, {work}, [this, flight, directory = entry.directory](const auto& answer) {
        hear_download(flight, directory, answer);
      });
}

void Fetcher::hear_download(FlightAt flight, const std::string& directory,
                            const Result<task::Answer>& answer) {
  if (const auto* transfer = answer ? std::get_if<task::Transfer>(&*answer) : nullptr) {
    for (const Flight& each : flights_) {
      if (each.key != flight->key || each.wish.source.location != flight->wish.source.location) continue;
      for (const Listener& listener : each.listeners) listener.progress(*transfer);
    }
    return;
  }
  const task::Fetched* fetched = fetched_in(answer);
  if (fetched != nullptr && !fetched->reused) {
    const auto entry = cache_.finish(directory, flight->key, *fetched);
    if (entry && entry->version.empty()) share(*flight, *entry);
    return land(flight, entry);
  }
  const Error error = answer ? Error{"the localizer's answer makes no sense"} : answer.error();
  cache_.abandon(directory, !answer && (error.cause == Cause::kInterrupted || error.number == ETIME));
  if (error.number == ENOSPC && !std::exchange(flight->made_room, true))
    return cache_.prune([](const CacheEntry& /*any*/) { return true; },
                        [this, flight](const auto& /*pruned*/) { download(flight); });
  fetched != nullptr ? reuse(flight) : land(flight, Failure(error));
}

void Fetcher::reuse(FlightAt flight) {
  cache_.touch(flight->key);
  land(flight, *cache_.find(flight->key));
}

// A source that cannot be checked is fetched again for those who ask later, but not for those who overlap.
void Fetcher::share(const Flight& finished, const CacheEntry& entry) {
  flights_.remove_if([&](Flight& each) {
    if (each.running || each.key != finished.key ||
        each.wish.source.location != finished.wish.source.location)
      return false;
    for (const Listener& listener : std::exchange(each.listeners, {})) listener.done(entry);
    return true;
  });
}

void Fetcher::land(FlightAt flight, const Result<CacheEntry>& outcome) {
  flight->running = false;
  flight->worker.reset();
  --running_[{flight->wish.user, is_local(flight->wish)}];
  cache_.set_busy(flight->key, false);
  dispatch_soon();
  const bool interrupted = !outcome && outcome.error().cause == Cause::kInterrupted;
  if (interrupted && !flight->listeners.empty() && ++flight->interruptions < kMaxInterruptedFetches) return;
  const std::vector<Listener> listeners = std::move(flight->listeners);
  flights_.erase(flight);
  for (const Listener& listener : listeners) listener.done(outcome);
  cache_.tidy_soon();
}

}  // namespace bobbin::daemon
