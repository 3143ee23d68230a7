#include "executor/daemon/docker/layouts.h"

#include "executor/daemon/resources/downloads.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

std::string queue_of(const std::string& user, const Source& source) {
  return text(user, " ", source.location);
}

// A layout that needs a password or a token is not one that everyone could fetch.
bool is_for_everyone(const Source& source) {
  return source.visibility == Visibility::kPublic && without_secrets(source.location) == source.location;
}

}  // namespace

void Layouts::load(const std::string& user, const std::string& url, const std::string& image,
                   Listener listener) {
  auto source = Source::parse(url);
  if (!source) return core_.loop.post([listener, source] { listener.done(Failure(source.error())); });
  if (!is_for_everyone(*source)) source->visibility = Visibility::kPrivate;
  auto& queue = queues_[queue_of(user, *source)];
  const bool joins = queue.size() > 1 && queue.back()->image == image &&
                     queue.back()->source.sha256 == source->sha256 &&
                     queue.back()->source.visibility == source->visibility;
  if (!joins) queue.push_back(std::make_shared<Flight>(Flight{user, *source, image}));
  queue.back()->listeners.push_back(std::move(listener));
  if (queue.size() == 1) begin(queue.front());
}

// The entry is never finished, so the cache deletes it once it is given up, or after a crash.
void Layouts::begin(const FlightPtr& flight) {
  const bool is_public = is_for_everyone(flight->source);
  const std::string owner = is_public ? "" : flight->user;
  const std::string above = owners_directory(core_.settings.cache_dir, owner);
  const CacheEntry entry{text(above, "/", random_hex(24)),         task::FetchLayout::kArchive, "",
                         without_secrets(flight->source.location), flight->source.visibility,   owner};
  core_.helper.perform(
      is_public ? Operation(op::CheckUser{flight->user}) : op::MakeDirectories{flight->user, {{above, 0700}}},
      [=, this](const Result<>& ready) {
        const auto begun = ready.and_then([&] { return cache_.begin(entry); });
        begun ? fetch(flight, entry) : land(flight, Failure(begun.error()));
      });
}

// For a public layout, a user's private layers would vouch for what no one else could fetch.
void Layouts::fetch(const FlightPtr& flight, const CacheEntry& entry) {
  const auto held = flight->whole ? std::vector<std::vector<std::string>>() : images_.layers_for(entry.user);
  const task::FetchLayout work{fetch_into(entry, flight->source, core_.settings), flight->image, held};
  auto heard = [=, this](const Result<task::Answer>& answer) {
    if (const auto* transfer = answer ? std::get_if<task::Transfer>(&*answer) : nullptr) {
      for (const Listener& each : flight->listeners) each.progress(*transfer);
      return;
    }
    const auto* found = answer ? std::get_if<task::Scanned>(&*answer) : nullptr;
    if (found != nullptr && found->images.size() == 1 &&
        found->images[0].left_out <= count_held(found->images[0].layers, held))
      return hand_to_engine(flight, entry, found->images[0]);
    cache_.abandon(entry.directory, true);
    if (!answer && answer.error().cause == Cause::kInterrupted &&
        ++flight->interruptions < kMaxInterruptedFetches)
      return begin(flight);
    land(flight, answer ? fail("the localizer's answer makes no sense") : Failure(answer.error()));
  };
  start_localizer(core_, entry, {work}, heard);
}

void Layouts::hand_to_engine(const FlightPtr& flight, const CacheEntry& entry, const ArchivedImage& image) {
  auto progress = [flight](const task::Transfer& transfer) {
    for (const Listener& each : flight->listeners) each.progress(transfer);
  };
  auto done = [=, this](const Result<Images::Loaded>& loaded) {
    cache_.abandon(entry.directory, true);
    if (!loaded && image.left_out > 0 && !std::exchange(flight->whole, true)) return begin(flight);
    land(flight, loaded);
  };
  images_.ensure({flight->user, entry.path(), image, progress, done, entry.user.empty() ? entry.url : ""});
}

void Layouts::land(const FlightPtr& flight, const Result<Images::Loaded>& outcome) {
  const auto queue = queues_.find(queue_of(flight->user, flight->source));
  std::erase(queue->second, flight);
  queue->second.empty() ? void(queues_.erase(queue)) : begin(queue->second.front());
  for (const Listener& each : flight->listeners) each.done(outcome);
}

}  // namespace bobbin::daemon
