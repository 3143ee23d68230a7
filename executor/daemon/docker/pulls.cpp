#include "executor/daemon/docker/pulls.h"

namespace bobbin::daemon {
namespace {

std::string private_key(const Pulls::Wish& wish) { return RepositoryRecord{repository_of(wish.image)}.key(); }
std::string open_key(const Pulls::Wish& wish) {
  return RepositoryRecord{repository_of(wish.image), true}.key();
}

// No user can publish one of Docker's official images.
bool is_vouched_for(const std::string& image, const std::vector<std::string>& trusted) {
  return repository_of(image).starts_with("docker.io/library/") ||
         std::ranges::any_of(trusted,
                             [&](const std::string& registry) { return is_from_registry(image, registry); });
}

}  // namespace

Result<> Pulls::load_records() {
  for (const RepositoryRecord& record : TRY(core_.store.load_repositories()))
    repositories_[record.key()] = record;
  return {};
}

void Pulls::find(const Wish& wish, bool pulled) {
  core_.helper.ask(
      op::Docker{DockerVerb::kInspectImage, wish.image}, {}, [=, this](const Result<Reply>& reply) {
        const auto known = repositories_.find(private_key(wish));
        const bool unproven = reply && known != repositories_.end() && !known->second.is_for(wish.user);
        if (!pulled && !is_image_id(wish.image) && (unproven || failed_with(reply, ENOENT)))
          return pull(wish);
        wish.done(reply.and_then([&](const Reply& each) -> Result<ImageConfig> {
          const json::Value image = TRY(json::parse(each.output));
          TRY(claim_layers(wish, TRY(json::to<std::vector<std::string>>(image["layers"]))));
          return ImageConfig::from(image["config"]);
        }));
      });
}

// The engine fetches no layer that it has, so a registry need only name one. An image that Bobbin did not
// pull is the operator's.
Result<> Pulls::claim_layers(const Wish& wish, const std::vector<std::string>& layers) {
  auto known = repositories_.find(private_key(wish));
  if (known == repositories_.end()) known = repositories_.find(open_key(wish));
  if (known == repositories_.end()) return {};
  RepositoryRecord record = known->second;
  for (const std::string& layer : layers) {
    if (contains(record.layers, layer)) continue;
    if (!is_vouched_for(wish.image, core_.settings.trusted_registries) && is_only_anothers(layer, wish.user))
      return fail(
          Cause::kDenied, "the image ", quote(wish.image),
          " has a layer that only another user has brought to this node, and a pull does not show that "
          "the registry has it: ship the image as a file or a layout, or use one of "
          "docker.trusted.registries");
    record.layers.push_back(layer);
  }
  if (record.layers.size() == known->second.layers.size()) return {};
  return core_.store.save_repository(record).map([&] { known->second = record; });
}

bool Pulls::is_only_anothers(const std::string& layer, const std::string& user) const {
  const auto has_it = [&](const auto& each) { return contains(each.second.layers, layer); };
  const auto gives_it = [&](const auto& each) { return has_it(each) && each.second.is_for(user); };
  const auto any = [this](const auto& test) {
    return std::ranges::any_of(repositories_, test) || std::ranges::any_of(images_.records(), test);
  };
  return any(has_it) && !any(gives_it);
}

// The record comes first, so that no crash leaves the image to everyone.
void Pulls::pull(const Wish& wish) {
  const RepositoryRecord fresh{repository_of(wish.image),
                               wish.login.empty() && !repositories_.contains(private_key(wish))};
  const std::string key = fresh.key();
  if (const auto saved = repositories_.contains(key) ? Result<>() : core_.store.save_repository(fresh);
      !saved)
    return wish.done(Failure(saved.error()));
  repositories_.try_emplace(key, fresh);
  pulling_.insert(key);
  wish.pulling();
  core_.helper.perform(op::Docker{DockerVerb::kPull, wish.image, "", wish.login},
                       [=, this](const Result<>& pulled) { hear_pulled(wish, key, pulled); });
}

// A refused pull must leave no record, or any user could hold up the operator's own images. But the engine
// may have finished one whose client failed.
void Pulls::hear_pulled(const Wish& wish, const std::string& key, const Result<>& pulled) {
  if (RepositoryRecord& record = repositories_.at(key); pulled) {
    if (!contains(record.users, wish.user)) record.users.push_back(wish.user);
    (void)core_.store.save_repository(record);
    pulling_.erase(pulling_.find(key));
    return find(wish, true);
  }
  core_.helper.perform(op::Docker{DockerVerb::kInspectImage, wish.image}, [=, this](const Result<>& found) {
    pulling_.erase(pulling_.find(key));
    if (!pulling_.contains(key) && failed_with(found, ENOENT) && repositories_.at(key).users.empty() &&
        core_.store.erase_repository(key))
      repositories_.erase(key);
    wish.done(Failure(pulled.error()));
  });
}

}  // namespace bobbin::daemon
