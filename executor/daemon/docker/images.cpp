#include "executor/daemon/docker/images.h"

#include "common/clock.h"
#include "executor/json/units.h"
#include "executor/tasks/image_task.h"

namespace bobbin::daemon {
namespace {

constexpr size_t kMaxNames = 32;
constexpr int kMaxLoads = 4;

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (!contains(list, item)) list.push_back(item);
}

// "Loaded image ID: sha256:..."
Result<std::string> id_in(const std::string& output) {
  const std::string id = output.substr(std::min(output.find("sha256:"), output.size()), 71);
  // With containerd, a layer that cannot be unpacked is only remarked on.
  if (is_image_id(id) && output.find("Error") == std::string::npos) return id;
  return fail("docker load: ", output.empty() ? "it loaded nothing" : printable(trim(output)));
}

}  // namespace

Result<> Images::load_records() {
  for (const ImageRecord& record : TRY(core_.store.load_images())) records_[record.digest] = record;
  return {};
}

void Images::ensure(Wish wish) {
  const std::string digest = wish.image.digest;
  const bool idle = !steps_.contains(digest);
  steps_[digest].push_back(std::move(wish));
  if (idle) begin(digest);
}

// The engine is asked even if a load must follow, since one that hangs is noticed much sooner by a question.
// An image's configuration is no secret: only a load shows that a user has its layers too.
void Images::begin(const std::string& digest) {
  const std::string id = records_.contains(digest) ? records_.at(digest).id : digest;
  core_.helper.perform(op::Docker{DockerVerb::kInspectImage, id}, [this, digest](const Result<>& found) {
    const Wish& wish = steps_.at(digest).front();
    const ImageRecord known = records_.contains(digest) ? records_.at(digest) : ImageRecord{};
    const bool becomes_public = !wish.public_layout.empty() && known.public_layout.empty();
    const bool unproven = found && (becomes_public || !contains(known.users, wish.user));

    unproven || failed_with(found, ENOENT) ? load(digest, unproven) : finish(digest, found);
  });
}

// The record comes first, so that an image whose load outlives the daemon, or its time-out, can still be
// pruned.
void Images::load(const std::string& digest, bool is_present) {
  if (loading_ >= kMaxLoads) return void(held_back_.emplace_back(digest, is_present));
  const Wish& wish = steps_.at(digest).front();
  ImageRecord& record = records_[digest];
  record.digest = digest;
  if (record.id.empty()) record.id = digest;
  record.bytes = wish.image.bytes;
  record.loaded = record.loaded || !is_present;
  record.used_ms = now_ms();
  const auto halves = std::make_shared<std::pair<std::optional<Result<>>, std::optional<Result<Reply>>>>();
  auto join_halves = [this, digest, halves] {
    if (!halves->first || !halves->second) return;
    --loading_;
    hear_loaded(digest, *halves->first, *halves->second);
    for (const auto& [next, present] : std::exchange(held_back_, {})) load(next, present);
  };
  auto heard = [this, digest, halves, join_halves](const Result<task::Answer>& answer) {
    if (const auto* transfer = answer ? std::get_if<task::Transfer>(&*answer) : nullptr) {
      for (const Wish& each : steps_.at(digest)) each.progress(*transfer);
      return;
    }
    halves->first = answer.map([](const task::Answer& /*none*/) {});
    join_halves();
  };
  auto descriptors = core_.store.save_image(record).and_then([&] {
    return Worker::listen_for(core_.loop, seal(task::RewriterTask{task::RewriteImage{wish.image}}), heard);
  });
  if (!descriptors) return finish(digest, Failure(descriptors.error()));
  ++loading_;
  core_.helper.ask(op::LoadImage{wish.user, wish.archive}, std::move(*descriptors),
                   [halves, join_halves](const Result<Reply>& reply) {
                     halves->second = reply;
                     join_halves();
                   });
}

// When one half fails, so does the other. The cause lies with the one that did not merely lose its pipe.
void Images::hear_loaded(const std::string& digest, const Result<>& rewritten, const Result<Reply>& loaded) {
  if (!loaded && loaded.error().cause == Cause::kInterrupted) return begin(digest);
  const bool rewriters_fault =
      !rewritten && !failed_with(rewritten, EPIPE) && rewritten.error().cause != Cause::kInterrupted;
  const auto id = rewriters_fault ? Failure(rewritten.error())
                                  : loaded.and_then([](const Reply& reply) { return id_in(reply.output); });
  if (id) records_.at(digest).id = *id;
  finish(digest, id.map([](const std::string& /*id*/) {}), true);
}

// One user's damaged copy of an image must not fail another's good one.
void Images::finish(const std::string& digest, const Result<>& outcome, bool was_loaded) {
  std::vector<Wish> wishes = std::move(steps_.at(digest));
  steps_.erase(digest);
  if (!outcome) {
    const std::string tried = wishes.front().archive;
    for (Wish& wish : wishes) {
      const bool is_untried = was_loaded && wish.archive != tried;
      is_untried ? ensure(std::move(wish)) : wish.done(Failure(outcome.error()));
    }
    return;
  }
  ImageRecord& record = records_.at(digest);
  record.layers = wishes.front().image.layers;
  if (!wishes.front().public_layout.empty() && (was_loaded || !record.public_layout.empty()))
    record.public_layout = wishes.front().public_layout;
  record.used_ms = now_ms();
  add_once(record.users, wishes.front().user);
  const auto others = std::stable_partition(
      wishes.begin(), wishes.end(), [&](const Wish& each) { return contains(record.users, each.user); });
  std::vector<Wish> unproven(std::make_move_iterator(others), std::make_move_iterator(wishes.end()));
  wishes.erase(others, wishes.end());
  for (const Wish& wish : wishes) {
    for (const auto& name : wish.image.names) {
      if (record.names.size() < kMaxNames) add_once(record.names, name);
    }
  }
  (void)core_.store.save_image(record);
  const std::shared_ptr<void> hold =
      holds_[digest].expired() ? std::make_shared<int>() : holds_[digest].lock();
  holds_[digest] = hold;
  const std::string id = record.id;
  for (const Wish& wish : wishes) wish.done(Loaded{wish.image, id, hold});
  for (Wish& wish : unproven) ensure(std::move(wish));
  if (was_loaded) evict();
}

std::vector<std::vector<std::string>> Images::layers_for(const std::string& user) const {
  std::vector<std::vector<std::string>> held;
  for (const auto& [digest, record] : records_) {
    if (record.is_for(user)) held.push_back(record.layers);
  }
  return held;
}

// A layer that several images share counts for each.
void Images::evict() {
  std::vector<const ImageRecord*> loaded;
  uint64_t total = 0;
  for (const auto& [digest, record] : records_) {
    if (record.loaded) total += loaded.emplace_back(&record)->bytes;
  }
  std::ranges::sort(loaded, {}, &ImageRecord::used_ms);
  std::vector<std::string> victims;
  for (const ImageRecord* each : loaded) {
    if (total <= core_.settings.images_size || is_in_use(*each)) continue;
    total -= each->bytes;
    victims.push_back(each->digest);
  }
  remove_next(victims, {}, [](const Result<api::ImagesReply>& removed) {
    if (!removed) log_line("evict an image: " + removed.error().message);
  });
}

bool Images::was_brought_by(const std::string& id, const std::string& user) const {
  return std::any_of(records_.begin(), records_.end(), [&](const auto& each) {
    return each.second.id == id && contains(each.second.users, user);
  });
}

bool Images::is_in_use(const ImageRecord& record) const {
  if (steps_.contains(record.digest) ||
      (holds_.contains(record.digest) && !holds_.at(record.digest).expired()))
    return true;
  return std::any_of(core_.registry.all().begin(), core_.registry.all().end(), [&](const auto& each) {
    const Container& container = *each.second;
    const auto& former = container.record.upgrade->former_image;
    return (container.record.image->id == record.id || (former && former->id == record.id)) &&
           (!container.is_complete() || !container.record.attempt.released);
  });
}

api::Image Images::describe(const ImageRecord& record) const {
  return {record.id,
          {},
          record.names,
          record.bytes,
          record.loaded,
          is_in_use(record),
          format_time(record.used_ms),
          record.public_layout.empty() ? std::nullopt : std::optional(record.public_layout)};
}

// With containerd, the engine fails a listing that meets an image which is half removed.
void Images::list(Listed done, int tries) {
  const bool was_busy = !steps_.empty();
  core_.helper.ask(op::Docker{DockerVerb::kListImages}, {},
                   [this, tries, was_busy, done = std::move(done)](const Result<Reply>& reply) {
                     if (!reply && tries > 1 && (was_busy || !steps_.empty())) return list(done, tries - 1);
                     if (!reply) return done(Failure(reply.error()));
                     std::map<std::string, api::Image> known;
                     for (const auto& [digest, record] : records_) known[record.id] = describe(record);
                     api::ImagesReply listed;
                     for (const auto& line : split(reply->output, '\n')) {
                       const std::string id = line.substr(0, line.find(' '));
                       if (line.ends_with("<none>:<none>") && !known.contains(id))
                         continue;  // such as a step of a build
                       auto image = std::find_if(listed.images.begin(), listed.images.end(),
                                                 [&](const auto& each) { return each.id == id; });
                       if (image == listed.images.end())
                         image =
                             listed.images.insert(image, known.contains(id) ? known.at(id) : api::Image{id});
                       if (!line.ends_with("<none>")) image->tags.emplace_back(trim(line.substr(id.size())));
                     }
                     done(listed);
                   });
}

void Images::prune(Listed done) {
  std::vector<std::string> digests;
  for (const auto& [digest, record] : records_) digests.push_back(digest);
  core_.loop.post([this, digests, done = std::move(done)] { remove_next(digests, {}, done); });
}

// One that the operator has since tagged, or runs a container of, is passed over.
void Images::remove_next(std::vector<std::string> digests, api::ImagesReply removed, const Listed& done) {
  std::erase_if(digests, [&](const auto& each) {
    return !records_.contains(each) || !records_.at(each).loaded || is_in_use(records_.at(each));
  });
  if (digests.empty()) return done(removed);
  const std::string digest = digests.back();
  digests.pop_back();
  const api::Image image = describe(records_.at(digest));
  steps_[digest];
  core_.helper.perform(op::Docker{DockerVerb::kRemoveImage, image.id},
                       [=, this, removed = std::move(removed)](const Result<>& gone) mutable {
                         if (gone) removed.images.push_back(image);
                         if (gone || failed_with(gone, ENOENT)) forget(digest);
                         steps_.at(digest).empty() ? void(steps_.erase(digest)) : begin(digest);
                         const bool kept =
                             !gone && (gone.error().cause == Cause::kState || gone.error().number == EBUSY);
                         gone || kept || failed_with(gone, ENOENT) ? remove_next(digests, removed, done)
                                                                   : done(Failure(gone.error()));
                       });
}

void Images::forget(const std::string& digest) {
  records_.erase(digest);
  holds_.erase(digest);
  (void)core_.store.erase_image(digest);
}

}  // namespace bobbin::daemon
