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

void Localization::follow(const ContainerPtr& container) {
  if (efforts_.contains(container)) advance_soon(container);
  if (container->is_complete() && !container->record.resources->list.empty()) cache_.tidy_soon();
}

// A power cut may have cost the cache what a waiting container had been given.
void Localization::take_up(const ContainerPtr& container) {
  if (container->is_complete() || !container->record.resources) return;
  bool lost = false;
  for (Resource& each : core_.driver.edit<ResourcePart>(container).list) {
    if (each.path.empty() || cache_.holds(each.path) ||
        (!each.is_pending() && !container->record.is_waiting()))
      continue;
    each = {.number = each.number,
            .name = each.name,
            .url = each.url,
            .initial = each.initial,
            .call = each.call,
            .seen_at = each.seen_at};
    lost = lost || each.initial;
  }
  if (lost) core_.driver.tell(container, event::Localize{});
  if (has_pending(*container->record.resources) || container->state() == State::kLocalizing)
    advance_soon(container);
}

Result<> Localization::add(const ContainerPtr& container, const std::vector<api::LocalResource>& asked) {
  if (container->record.is_stopped() || container->state() == State::kKilling ||
      container->state() == State::kRelocating)
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  if (asked.empty()) return fail(Cause::kInvalid, "no resource is named");
  if (container->terms.needs_image && !container->terms.has_own_directories)
    return fail(Cause::kState,
                "a NodeManager's Docker container cannot see Bobbin's cache: use NMClient's localize");
  for (const auto& each : asked) {
    if (Source::parse(each.url).value_or(Source()).image &&
        !contains(container->record.image->archives, each.name))
      return fail(
          Cause::kInvalid,
          "an image can be given only to `bobbin run`, or under the name of the one that it is to replace");
  }
  ResourcePart changed = *container->record.resources;
  TRY(add_resources(changed, asked, false));
  TRY(core_.driver.replace(container, std::move(changed)));
  advance_soon(container);
  return {};
}

void Localization::advance_soon(const ContainerPtr& container) {
  if (!std::exchange(efforts_[container].advancing_soon, true))
    core_.loop.post([this, container] { advance(container); });
}

void Localization::advance(const ContainerPtr& container) {
  efforts_[container].advancing_soon = false;
  settle_failures(container);
  auto is_unwanted = [&](uint32_t number) {
    const Resource* resource = find_resource(core_.driver.edit<ResourcePart>(container), number);
    return resource == nullptr || !resource->is_pending();
  };
  if (std::erase_if(efforts_[container].fetching, is_unwanted) > 0)
    fetcher_.withdraw([&](const Fetcher::Listener& each) {
      return each.container == container && is_unwanted(each.number);
    });
  start_fetches(container);
  if (container->state() == State::kLocalizing && !container->record.lacks_resources())
    core_.driver.tell(container, event::Localized{});
  if (takes_links(*container)) link_next(container);
  const bool pending = has_pending(*container->record.resources);
  core_.standby.need(Standby::For::kLocalization, container.get(),
                     pending && container->record.client_pid == 0);
  if (!pending && !efforts_[container].advancing_soon) efforts_.erase(container);
}

void Localization::start_fetches(const ContainerPtr& container) {
  Effort& effort = efforts_[container];
  for (const Resource& each : container->record.resources->list) {
    if (!each.is_pending() || !each.path.empty() || !effort.fetching.insert(each.number).second) continue;
    const uint32_t number = each.number;
    const auto source = Source::parse(each.url);
    if (!source) {
      hear_fetched(container, number, Failure(source.error()));
      continue;
    }
    fetcher_.fetch(
        {*source, container->spec.user, container->application(), container->record.cache_dir},
        {container, number, [=, this](const auto& transfer) { hear_progress(container, number, transfer); },
         [=, this](const auto& entry) { hear_fetched(container, number, entry); }});
  }
}

void Localization::hear_progress(const ContainerPtr& container, uint32_t number,
                                 const task::Transfer& transfer) {
  if (Resource* resource = find_resource(core_.driver.edit<ResourcePart>(container), number)) {
    resource->bytes = transfer.bytes;
    resource->total_bytes = transfer.total_bytes;
  }
  Timer& telling = efforts_[container].telling;
  if (!telling.pending())
    telling = Timer(core_.loop, kTellInterval, [container] { wake_waiters(container); });
}

// From here the entry counts as in use. Nothing else happens yet, since the fetcher is in the middle of a
// step.
void Localization::hear_fetched(const ContainerPtr& container, uint32_t number,
                                const Result<CacheEntry>& entry) {
  advance_soon(container);
  efforts_[container].fetching.erase(number);
  Resource* resource = find_resource(core_.driver.edit<ResourcePart>(container), number);
  if (resource == nullptr || !resource->is_pending()) return;
  if (!entry) return void(efforts_[container].failures.emplace(number, entry.error()));
  resource->path = entry->path();
  resource->checksum = entry->checksum;
  hear_progress(container, number, {entry->source_bytes, entry->source_bytes});
  if (!resource->initial) return;
  settle(core_.driver.edit<ResourcePart>(container), number, true);
  core_.driver.wake(container);
}

void Localization::settle_failures(const ContainerPtr& container) {
  const auto failures = std::exchange(efforts_[container].failures, {});
  std::string fatal;
  for (const auto& [number, error] : failures) {
    const Resource* resource = find_resource(core_.driver.edit<ResourcePart>(container), number);
    if (resource == nullptr || !resource->is_pending()) continue;
    if (resource->initial && fatal.empty())
      fatal = text("resource ", quote(resource->name), " from ", without_secrets(resource->url), ": ",
                   error.message);
    settle(core_.driver.edit<ResourcePart>(container), number, Failure(error));
  }
  if (!fatal.empty()) return core_.driver.tell(container, event::Fail{kStatusNotPrepared, fatal});
  if (!failures.empty()) core_.driver.save(container);
}

// The entry is stored before a link to it is made, so that a link never leads to what the next daemon evicts.
void Localization::link_next(const ContainerPtr& container) {
  const auto numbers = ready_to_link(*container->record.resources, task::AddLinks::kMost);
  if (numbers.empty() || std::exchange(efforts_[container].linking, true)) return;
  task::AddLinks work;
  for (const uint32_t number : numbers)
    work.links.push_back(link_to(container->record, container->terms,
                                 *find_resource(core_.driver.edit<ResourcePart>(container), number)));
  const auto stored = core_.store.save_record(*container);
  Worker::start(
      core_, op::SetLinks{container->id}, stored.and_then([&] { return seal(task::Task{work}); }),
      [this, container, numbers,
       attempt = container->record.attempt.number](const Result<task::Answer>& answer) {
        efforts_[container].linking = false;
        advance_soon(container);
        if (takes_links(*container) && attempt == container->record.attempt.number)
          hear_linked(container, numbers, answer);
      },
      kLinkPatience);
}

void Localization::hear_linked(const ContainerPtr& container, const std::vector<uint32_t>& numbers,
                               const Result<task::Answer>& answer) {
  constexpr int kMaxInterruptions = 20;
  if (!answer && answer.error().cause == Cause::kInterrupted &&
      ++efforts_[container].interruptions < kMaxInterruptions)
    return;
  efforts_[container].interruptions = 0;
  for (size_t index = 0; index < numbers.size(); ++index)
    settle(core_.driver.edit<ResourcePart>(container), numbers[index], outcome_of_item(answer, index));
  core_.driver.save(container);
  cache_.tidy_soon();
}

}  // namespace bobbin::daemon
