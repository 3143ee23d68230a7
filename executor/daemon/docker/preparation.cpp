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
  if (effort.archives->empty())
    return preparing && !std::exchange(effort.asked_engine, true) ? ask_engine(container, false) : Result<>();
  if (!effort.shipment) {
    effort.shipment = std::make_shared<Shipment>(scans_, images_, container->spec.user,
                                                 [this, container] { follow(container); });
  }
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
Result<> Preparation::ask_engine(const ContainerPtr& container, bool pulled) {
  const std::string image = container->spec.image.value_or("");
  if (is_image_id(image) && !images_.was_brought_by(image, container->spec.user))
    return fail("the image ", image, " came in no archive of user ", quote(container->spec.user));
  core_.helper.ask(op::Docker{DockerVerb::kInspectImage, image}, {}, [=, this](const Result<Reply>& reply) {
    if (!is_unprepared(*container)) return;
    if (!failed_with(reply, ENOENT) || pulled || is_image_id(image)) {
      const auto config = reply.and_then([](const Reply& each) { return json::parse(each.output); })
                              .and_then(ImageConfig::from);
      return give_up_unless(config.and_then([&](const auto& each) { return finish(container, image, each); }),
                            container);
    }
    container->effort.waiting_for = "the engine to pull " + image;
    core_.helper.perform(op::Docker{DockerVerb::kPull, image}, [=, this](const Result<>& done) {
      give_up_unless(done.and_then([&] { return ask_engine(container, true); }), container);
    });
  });
  return {};
}

Result<> Preparation::finish(const ContainerPtr& container, const std::string& image,
                             const ImageConfig& config) {
  if (container->command().empty() && config.entry_point.empty() && config.command.empty())
    return fail("the image has no command of its own: give one");
  reservations_.erase(container->id.str());
  return core_.driver.request(container, event::Prepared{{image, config, core_.settings.docker_network,
                                                          container->record.image->archives}});
}

Result<> Preparation::load_for(const api::LoadImagesParameters& asked,
                               std::function<void(const Result<std::string>&)> done) {
  std::vector<std::string> names;
  for (const auto& each : asked.resources) names.push_back(each.name);
  const auto archives = TRY(names_matching(asked.image_file, names));
  // It is its own owner until it has an outcome.
  const auto owner = std::make_shared<std::shared_ptr<Shipment>>();
  *owner = std::make_shared<Shipment>(
      scans_, images_, asked.user, [this, owner, id = asked.id, image = asked.image, done = std::move(done)] {
        if (!*owner || (!(*owner)->failure() && !(*owner)->is_loaded())) return;
        const std::shared_ptr<Shipment> shipment = std::exchange(*owner, nullptr);
        if (const auto& failure = shipment->failure()) return done(Failure(*failure));
        reservations_[id] = {shipment,
                             Timer(core_.loop, kReservation, [this, id] { reservations_.erase(id); })};
        done(shipment->choose(image).map([](const Images::Loaded& chosen) { return chosen.id; }));
      });
  for (const auto& each : asked.resources) {
    if (contains(archives, each.name)) (*owner)->add(each.name, each.url);
  }
  return {};
}

}  // namespace bobbin::daemon
