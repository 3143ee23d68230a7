#include "executor/daemon/docker/pulls.h"

namespace bobbin::daemon {
namespace {

std::string key_of(const Pulls::Wish& wish) { return text(kRepositoryMark, repository_of(wish.image)); }

}  // namespace

Result<> Pulls::load_records() {
  for (const ImageRecord& record : TRY(core_.store.load_images())) {
    if (record.digest.starts_with(kRepositoryMark)) repositories_[record.digest] = record;
  }
  return {};
}

void Pulls::find(const Wish& wish, bool pulled) {
  core_.helper.ask(op::Docker{DockerVerb::kInspectImage, wish.image}, {},
                   [=, this](const Result<Reply>& reply) {
                     const auto known = repositories_.find(key_of(wish));
                     const bool unproven =
                         reply && known != repositories_.end() && !contains(known->second.users, wish.user);
                     if (!pulled && !is_image_id(wish.image) && (unproven || failed_with(reply, ENOENT)))
                       return pull(wish);
                     wish.done(reply.and_then([](const Reply& each) { return json::parse(each.output); })
                                   .and_then(ImageConfig::from));
                   });
}

// The record comes first, so that no crash leaves the image to everyone. A refused pull must not leave one
// behind, or any user could hold up a repository that needs no credentials.
void Pulls::pull(const Wish& wish) {
  const std::string key = key_of(wish);
  const bool is_new = !wish.login.empty() && !repositories_.contains(key);
  if (const auto saved = is_new ? core_.store.save_image({key}) : Result<>(); !saved)
    return wish.done(Failure(saved.error()));
  if (is_new) repositories_[key] = {key};
  const bool unsettled = is_new || pulling_.contains(key);
  if (unsettled) ++pulling_[key];
  wish.pulling();
  core_.helper.perform(
      op::Docker{DockerVerb::kPull, wish.image, "", wish.login}, [=, this](const Result<>& done) {
        const bool is_last = unsettled && --pulling_.at(key) == 0;
        if (is_last) pulling_.erase(key);
        const auto known = repositories_.find(key);
        if (done && known != repositories_.end() && !contains(known->second.users, wish.user)) {
          known->second.users.push_back(wish.user);
          (void)core_.store.save_image(known->second);
        } else if (is_last && known->second.users.empty() && core_.store.erase_image(key)) {
          repositories_.erase(known);
        }
        done ? find(wish, true) : wish.done(Failure(done.error()));
      });
}

}  // namespace bobbin::daemon
