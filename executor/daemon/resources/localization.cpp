#include "executor/daemon/resources/localization.h"

#include "executor/daemon/plans/versions.h"

namespace bobbin::daemon {
namespace {

constexpr std::chrono::milliseconds kTellInterval{100};
constexpr std::chrono::seconds kLinkPatience{60};

bool takes_links(const Container& container) {
  return contains(std::array{State::kRunning, State::kPausing, State::kPaused, State::kResuming},
                  container.state());
}

}  // namespace

Localization::Localization(Parts parts, Lifecycle& lifecycle, Cache& cache)
    : parts_(parts), lifecycle_(lifecycle), cache_(cache) {
  parts_.registry.listen([this](const ContainerPtr& container) {
    if (efforts_.contains(container)) advance_soon(container);
    if (container->is_complete() && !container->progress.resources.empty()) cache_.tidy_soon();
  });
}

// A power cut may have cost the cache what a waiting container had been given.
void Localization::take_up(const ContainerPtr& container) {
  if (container->is_complete()) return;
  for (Resource& each : container->progress.resources) {
    if (each.path.empty() || cache_.holds(each.path) || (!each.is_pending() && !container->is_waiting()))
      continue;
    each = {.number = each.number,
            .name = each.name,
            .url = each.url,
            .initial = each.initial,
            .call = each.call,
            .seen_at = each.seen_at};
    if (container->state() != State::kLocalizing && each.initial)
      parts_.registry.record(container, Trigger::kLocalize);
  }
  if (has_pending(container->progress) || container->state() == State::kLocalizing) advance_soon(container);
}

Result<> Localization::add(const ContainerPtr& container, const std::vector<api::LocalResource>& asked) {
  if (container->is_stopped() || container->state() == State::kKilling ||
      container->state() == State::kRelocating)
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  if (asked.empty()) return fail(Cause::kInvalid, "no resource is named");
  if (container->is_docker() && container->spec.nodemanager)
    return fail(Cause::kState,
                "a NodeManager's Docker container cannot see Bobbin's cache: use NMClient's localize");
  for (const auto& each : asked) {
    if (Source::parse(each.url).value_or(Source()).image)
      return fail(Cause::kInvalid, "an image can be given only to `bobbin run`");
  }
  Progress changed = container->progress;
  TRY(add_resources(changed, asked, false));
  TRY(parts_.registry.request(container, std::nullopt,
                              [&](Progress& progress) { progress = std::move(changed); }));
  advance_soon(container);
  return {};
}

void Localization::advance_soon(const ContainerPtr& container) {
  if (!std::exchange(efforts_[container].advancing_soon, true))
    parts_.loop.post([this, container] { advance(container); });
}

void Localization::advance(const ContainerPtr& container) {
  efforts_[container].advancing_soon = false;
  settle_failures(container);
  auto is_unwanted = [&](uint32_t number) {
    const Resource* resource = find_resource(container->progress, number);
    return resource == nullptr || !resource->is_pending();
  };
  if (std::erase_if(efforts_[container].fetching, is_unwanted) > 0)
    fetcher_.withdraw([&](const Fetcher::Listener& each) {
      return each.container == container && is_unwanted(each.number);
    });
  start_fetches(container);
  if (container->state() == State::kLocalizing) start_if_ready(container);
  if (takes_links(*container)) link_next(container);
  const bool pending = has_pending(container->progress);
  parts_.standby.need(Standby::For::kLocalization, container.get(),
                      pending && container->progress.client_pid == 0);
  if (!pending && !efforts_[container].advancing_soon) efforts_.erase(container);
}

void Localization::start_fetches(const ContainerPtr& container) {
  Effort& effort = efforts_[container];
  for (const Resource& each : container->progress.resources) {
    if (!each.is_pending() || !each.path.empty() || !effort.fetching.insert(each.number).second) continue;
    const uint32_t number = each.number;
    const auto source = Source::parse(each.url);
    if (!source) {
      hear_fetched(container, number, Failure(source.error()));
      continue;
    }
    fetcher_.fetch(
        {*source, container->spec.user, container->application(), container->progress.cache_dir},
        {container, number, [=, this](const auto& transfer) { hear_progress(container, number, transfer); },
         [=, this](const auto& entry) { hear_fetched(container, number, entry); }});
  }
}

void Localization::hear_progress(const ContainerPtr& container, uint32_t number,
                                 const task::Transfer& transfer) {
  if (Resource* resource = find_resource(container->progress, number)) {
    resource->bytes = transfer.bytes;
    resource->total_bytes = transfer.total_bytes;
  }
  Timer& telling = efforts_[container].telling;
  if (!telling.pending())
    telling = Timer(parts_.loop, kTellInterval, [container] { Registry::wake(container); });
}

// From here the entry counts as in use. Nothing else happens yet, since the fetcher is in the middle of a
// step.
void Localization::hear_fetched(const ContainerPtr& container, uint32_t number,
                                const Result<CacheEntry>& entry) {
  advance_soon(container);
  efforts_[container].fetching.erase(number);
  Resource* resource = find_resource(container->progress, number);
  if (resource == nullptr || !resource->is_pending()) return;
  if (!entry) return void(efforts_[container].failures.emplace(number, entry.error()));
  resource->path = entry->path();
  resource->checksum = entry->checksum;
  hear_progress(container, number, {entry->source_bytes, entry->source_bytes});
  if (!resource->initial) return;
  settle(container->progress, number, true);
  arrived_(container);
}

void Localization::settle_failures(const ContainerPtr& container) {
  const auto failures = std::exchange(efforts_[container].failures, {});
  std::string fatal;
  for (const auto& [number, error] : failures) {
    const Resource* resource = find_resource(container->progress, number);
    if (resource == nullptr || !resource->is_pending()) continue;
    if (resource->initial && fatal.empty())
      fatal = text("resource ", quote(resource->name), " from ", without_secrets(resource->url), ": ",
                   error.message);
    settle(container->progress, number, Failure(error));
  }
  if (!fatal.empty()) return lifecycle_.complete(container, {false, kStatusNotPrepared, fatal});
  if (!failures.empty()) parts_.registry.record(container, std::nullopt);
}

void Localization::start_if_ready(const ContainerPtr& container) {
  if (container->lacks_resources()) return;
  parts_.registry.record(container, container->is_docker() ? Trigger::kPrepare : Trigger::kLocalized);
  if (!container->is_docker()) localized_(container);
}

// The entry is stored before a link to it is made, so that a link never leads to what the next daemon evicts.
void Localization::link_next(const ContainerPtr& container) {
  const auto numbers = ready_to_link(container->progress, task::AddLinks::kMost);
  if (numbers.empty() || std::exchange(efforts_[container].linking, true)) return;
  task::AddLinks work;
  for (const uint32_t number : numbers)
    work.links.push_back(link_to(*container, *find_resource(container->progress, number)));
  const auto stored = parts_.store.save_progress(*container);
  Worker::start(
      parts_, op::SetLinks{container->id}, stored.and_then([&] { return seal(task::Task{work}); }),
      [this, container, numbers, attempt = container->progress.attempt](const Result<task::Answer>& answer) {
        efforts_[container].linking = false;
        advance_soon(container);
        if (takes_links(*container) && attempt == container->progress.attempt)
          hear_linked(container, numbers, answer);
      },
      kLinkPatience);
}

void Localization::hear_linked(const ContainerPtr& container, const std::vector<uint32_t>& numbers,
                               const Result<task::Answer>& answer) {
  constexpr int kMaxInterruptions = 20;
  if (!answer && answer.error().cause == Cause::kInterrupted &&
      ++container->interruptions < kMaxInterruptions)
    return;
  container->interruptions = 0;
  for (size_t index = 0; index < numbers.size(); ++index)
    settle(container->progress, numbers[index], link_outcome(answer, index));
  parts_.registry.record(container, std::nullopt);
  cache_.tidy_soon();
}

}  // namespace bobbin::daemon
