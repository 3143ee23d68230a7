#include "executor/daemon/docker/preparation.h"

namespace bobbin::daemon {
namespace {

constexpr std::chrono::minutes kReservation{10};

bool is_unprepared(const Container& container) {
  return container.terms.needs_image && container.record.is_unready();
}

Result<std::vector<std::string>> archives_of(const Container& container) {
  std::vector<std::string> names;
  std::vector<std::string> archives;
  for (const Resource& each : container.record.resources->list) {
    if (each.initial) names.push_back(each.name);
    if (each.initial && Source::parse(each.url).value_or(Source()).image) archives.push_back(each.name);
  }
  if (!container.spec.image_file) return archives;
  for (const auto& name : TRY(names_matching(*container.spec.image_file, names))) archives.push_back(name);
  return archives;
}

}  // namespace

void Preparation::follow(const ContainerPtr& container) {
  if (!is_unprepared(*container) && !efforts_.contains(container)) return;
  core_.loop.post([this, container] {
    if (is_unprepared(*container)) give_up_unless(advance(container), container);
    const bool over = !is_unprepared(*container);
    core_.standby.need(Standby::For::kPreparation, container.get(),
                       !over && container->record.client_pid == 0);
    if (over) efforts_.erase(container);
  });
}

void Preparation::give_up_unless(const Result<>& outcome, const ContainerPtr& container) {
  if (!outcome && is_unprepared(*container))
    core_.driver.tell(container, event::Fail{kStatusNotPrepared, outcome.error().message});
}

Result<> Preparation::advance(const ContainerPtr& container) {
  Effort& effort = efforts_[container];
  if (!effort.archives)
    effort.archives = core_.driver.edit<ImagePart>(container).archives = TRY(archives_of(*container));
  const bool preparing = container->state() == State::kPreparing;
  const api::Spec& spec = container->spec;
  if (spec.image_layout && !effort.archives->empty())
    return fail("give a layout or image archives, not both");
  if (effort.archives->empty() && !spec.image_layout) {
    if (!preparing || std::exchange(effort.asked_engine, true)) return {};
    find_by_name(container, spec.image.value_or(""), [=, this](const Result<Images::Loaded>& found) {
      if (is_unprepared(*container))
        give_up_unless(
            found.and_then([&](const auto& each) { return finish(container, each.id, each.image.config); }),
            container);
    });
    return {};
  }
  if (!effort.shipment) {
    effort.shipment = std::make_shared<Shipment>(scans_, images_, container->spec.user,
                                                 [this, container] { follow(container); });
  }
  if (spec.image_layout) effort.shipment->add_layout(layouts_, *spec.image_layout, spec.image.value_or(""));
  for (const Resource& each : container->record.resources->list) {
    if (each.initial && !each.path.empty() && contains(*effort.archives, each.name))
      effort.shipment->add(each.name, each.path);
  }
  if (const auto& failure = effort.shipment->failure()) return Failure(*failure);
  container->effort.waiting_for = effort.shipment->waiting_for();
  if (!preparing || !effort.shipment->is_loaded()) return {};
  const Images::Loaded chosen = TRY(effort.shipment->choose(container->spec.image.value_or("")));
  return finish(container, chosen.id, chosen.image.config);
}

// An id is no secret, so it runs only for a user who has brought the image in an archive.
void Preparation::find_by_name(const ContainerPtr& container, const std::string& image, const Found& found) {
  const api::Spec& spec = container->spec;
  if (is_image_id(image) && !images_.was_brought_by(image, spec.user))
    return found(fail("the image ", image, " came in no archive of user ", quote(spec.user)));
  pulls_.find(
      {spec.user, image, spec.nodemanager && spec.nodemanager->docker ? spec.nodemanager->docker->login : "",
       [=] {
         if (is_unprepared(*container)) container->effort.waiting_for = "the engine to pull " + image;
       },
       [=](const Result<ImageConfig>& config) {
         found(config.map([&](const ImageConfig& each) { return Images::Loaded{{.config = each}, image}; }));
       }});
}

Result<> Preparation::finish(const ContainerPtr& container, const std::string& image,
                             const ImageConfig& config) {
  if (container->command().empty() && config.entry_point.empty() && config.command.empty())
    return fail("the image has no command of its own: give one");
  reservations_.erase(container->id.str());
  return core_.driver.request(container, event::Prepared{{image, config, core_.settings.docker_network,
                                                          container->record.image->archives}});
}

// All of `resources` are archives. The image is kept from pruning for a while.
void Preparation::load_ahead(const api::LoadImagesParameters& asked, const Found& found) {
  // It is its own owner until it has an outcome.
  const auto owner = std::make_shared<std::shared_ptr<Shipment>>();
  *owner = std::make_shared<
      Shipment>(scans_, images_, asked.user, [this, owner, id = asked.id, image = asked.image, found] {
    if (!*owner || (!(*owner)->failure() && !(*owner)->is_loaded())) return;
    const std::shared_ptr<Shipment> shipment = std::exchange(*owner, nullptr);
    if (const auto& failure = shipment->failure()) return found(Failure(*failure));
    reservations_[id] = {shipment, Timer(core_.loop, kReservation, [this, id] { reservations_.erase(id); })};
    found(shipment->choose(image));
  });
  if (!asked.image_layout.empty()) (*owner)->add_layout(layouts_, asked.image_layout, asked.image);
  for (const auto& each : asked.resources) (*owner)->add(each.name, each.url);
}

Result<> Preparation::load_for(api::LoadImagesParameters asked,
                               const std::function<void(const Result<std::string>&)>& done) {
  if (!asked.image_layout.empty() && !asked.image_file.empty())
    return fail("give a layout or image archives, not both");
  std::vector<std::string> names;
  for (const auto& each : asked.resources) names.push_back(each.name);
  names =
      asked.image_layout.empty() ? TRY(names_matching(asked.image_file, names)) : std::vector<std::string>();
  std::erase_if(asked.resources, [&](const auto& each) { return !contains(names, each.name); });
  load_ahead(asked, [done](const Result<Images::Loaded>& found) {
    done(found.map([](const auto& each) { return each.id; }));
  });
  return {};
}

// A layout or a name of the engine's is looked up again only if the upgrade names one.
void Preparation::load_next(const ContainerPtr& container, const api::UpgradeParameters& asked,
                            const std::function<void(const Result<std::optional<ImagePart>>&)>& done) {
  ImagePart next = *container->record.image;
  std::map<std::string, std::string> archives;
  bool is_staged = false;
  for (const Resource& each : container->record.resources->list) {
    if (!contains(next.archives, each.name) || (each.role != Role::kLinked && each.role != Role::kStaged))
      continue;
    if (each.role == Role::kStaged || !archives.contains(each.name)) archives[each.name] = each.path;
    is_staged = is_staged || each.role == Role::kStaged;
  }
  if (!is_staged && !asked.image && !asked.image_layout) return done(std::nullopt);
  if (!container->terms.needs_image) return done(fail(Cause::kInvalid, "it is not a Docker container"));
  if (asked.image_layout && !archives.empty())
    return done(
        fail(Cause::kInvalid, "its image comes from an archive: localize a new one under the same name"));
  if (!std::exchange(next.is_upgraded, true))
    std::tie(next.name, next.layout) = std::tie(container->spec.image, container->spec.image_layout);
  if (asked.image || asked.image_layout) next.name = asked.image;
  if (asked.image_layout) next.layout = asked.image_layout;
  const Found found = [=, this](const Result<Images::Loaded>& loaded) {
    done(loaded.map([image = next](const Images::Loaded& each) mutable {
      std::tie(image.id, image.config) = std::tie(each.id, each.image.config);
      return std::optional(image);
    }));
    core_.loop.post([=, this] { reservations_.erase(container->id.str()); });
  };
  if (archives.empty() && !next.layout) return find_by_name(container, next.name.value_or(""), found);
  api::LoadImagesParameters wish{
      container->id.str(), container->spec.user, "", next.name.value_or(""), {}, next.layout.value_or("")};
  for (const auto& [name, path] : archives) wish.resources.push_back({name, path});
  load_ahead(wish, found);
}

}  // namespace bobbin::daemon
