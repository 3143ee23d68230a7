#include "executor/service/worlds.h"

#include <unistd.h>

#include "common/start_signal.h"
#include "common/wire.h"
#include "executor/json/units.h"
#include "executor/service/child_logs.h"

namespace bobbin::service {
namespace {

constexpr std::chrono::seconds kPatience{10};
constexpr size_t kMaxEarlyWorlds = 10'000;
constexpr int kPmiDescriptor = 19;  // above those that shell scripts use

}  // namespace

Peers::Observer Worlds::peer_observer() {
  return {[this](uint32_t peer, const std::string& message) { hear(peer, message); },
          [this](uint32_t peer, const std::string& reason) { lose(peer, reason); }};
}

std::string Worlds::common_name(const std::string& group, uint32_t round) const {
  return "bobbin." + peers_.common_name(text(group, "/", round));
}

Result<Variables> Worlds::open(const api::LaunchChildContainer& launch) {
  World& world = worlds_[launch.first];
  world.shape = {"bobbin." + random_hex(20), 1, 0, launch.count};
  world.group = launch.group;
  world.first_child = launch.first;
  for (uint32_t index = 0; index < launch.count; ++index)
    world.alive.insert(world.alive.end(), launch.first + index);
  const bool spans = !launch.local && peers_.size() > 1;
  if (spans) {
    world.round = ++rounds_[launch.group];
    world.shape = {common_name(launch.group, world.round), peers_.size(), peers_.own_index(), launch.count};
    world.absent = nodes_of(world, {});
    world.absent.erase(world.shape.node);
  }
  names_[world.shape.name] = launch.first;
  if (spans && !lost_.empty()) return fail(lost_.begin()->second);
  Variables variables = TRY(pmix::add_world(world.shape));
  variables.shared.push_back(text("BOBBIN_SIZE=", world.shape.size()));
  if (world.shape.size() > 1) {
    world.pmi = Watch(loop_, TRY(make_pipe_for_children()));
    variables.shared.push_back(text("PMI_FD=", kPmiDescriptor));
  }
  variables.own = [of_pmix = variables.own, first = world.shape.first_rank()](uint32_t index) {
    auto own = of_pmix(index);
    own.push_back(text("BOBBIN_RANK=", first + index));
    return own;
  };
  return variables;
}

std::optional<Output> Worlds::pmi_output(uint32_t first) const {
  const Watch& pmi = worlds_.at(first).pmi;
  return pmi ? std::optional(Output{kPmiDescriptor, path_for_children(pmi.fd())}) : std::nullopt;
}

void Worlds::refuse_pmi(World& world) {
  char first_byte = 0;
  if (!world.pmi || world.aborted || read(world.pmi.fd().get(), &first_byte, 1) <= 0) return;
  const News news{
      News::Kind::kAborted, kStatusBobbinFailed,
      "the program is built with MPICH, or an MPI like it, which this service does not serve: build it with "
      "Open MPI, or start its own mpiexec as one child"};
  tell(world, news);
  abort(world, news);
}

void Worlds::launched(uint32_t first) {
  World& world = worlds_.at(first);
  if (world.pmi) world.pmi.once(Watch::For::kRead, [this, &world] { refuse_pmi(world); });
  if (world.shape.nodes == 1) return;
  tell(world, {News::Kind::kLaunched});
  world.patience = Timer(loop_, kPatience, [this, &world] { remind(world); });
  for (const auto& [peer, news] : early_[world.shape.name]) take(world, peer, news);
  early_.erase(world.shape.name);
}

void Worlds::launch_failed(uint32_t first, uint8_t status, const std::string& reason) {
  World& world = worlds_.at(first);
  tell(world, {News::Kind::kAborted, status, "the launch failed: " + reason});
  close(world);
}

void Worlds::exited(uint32_t child, uint8_t status, const std::string& how) {
  World& world = std::prev(worlds_.upper_bound(child))->second;
  refuse_pmi(world);

  if (!world.finalized.contains(child) && !world.desertion) {
    const News news{News::Kind::kDeserted, status != 0 ? status : uint8_t{1},
                    text("rank ", world.shape.first_rank() + child - world.first_child, " ", how,
                         " before MPI_Finalize")};
    tell(world, news);
    desert(world, news);
  }
  world.alive.erase(child);
  if (world.alive.empty()) close(world);
}

void Worlds::close(World& world) {
  tell(world, {News::Kind::kEnded});
  for (auto& [ranks, fences] : world.fences) {
    for (const pmix::FenceDone& done : fences.waiting) done(std::nullopt);
  }
  pmix::remove_world(world.shape);
  names_.erase(world.shape.name);
  early_.erase(world.shape.name);
  worlds_.erase(uint32_t{world.first_child});
}

Worlds::World* Worlds::named(const std::string& name) {
  const auto found = names_.find(name);
  return found != names_.end() ? &worlds_.at(found->second) : nullptr;
}

void Worlds::connected(const std::string& name, uint32_t rank) {
  World* world = named(name);
  if (world == nullptr) return;
  world->is_mpi = true;
  world->finalized.erase(world->first_child + rank - world->shape.first_rank());
  if (world->desertion) abort(*world, *world->desertion);
}

void Worlds::finalized(const std::string& name, uint32_t rank) {
  if (World* world = named(name))
    world->finalized.insert(world->first_child + rank - world->shape.first_rank());
}

void Worlds::aborted(const std::string& name, uint32_t rank, int status, const std::string& message) {
  World* world = named(name);
  if (world == nullptr || world->aborted) return;
  const auto code = static_cast<uint8_t>(status);
  const bool has_words = !message.empty() && message != "N/A";
  const News news{
      News::Kind::kAborted, code != 0 ? code : uint8_t{1},
      text("rank ", rank, " called MPI_Abort with code ", status, has_words ? ": " + message : "")};
  tell(*world, news);
  abort(*world, news);
}

// Children that never speak PMIx may come and go as they like.
void Worlds::desert(World& world, const News& news) {
  if (!world.desertion) world.desertion = news;
  if (world.is_mpi && world.finalized.size() < world.shape.ranks_per_node) abort(world, *world.desertion);
}

void Worlds::abort(World& world, const News& news) {
  if (!std::exchange(world.aborted, true))
    outbox_.add({api::ReportKind::kAborted, *world.alive.begin(), news.status, news.message});
}

void Worlds::remind(World& world) {
  if (!world.is_mpi || world.absent.empty()) return;
  outbox_.add({api::ReportKind::kDiagnostic,
               *world.alive.begin(),
               {},
               text("waited for ", peers_.name_of(*world.absent.begin()), " to start group ", world.group,
                    " too; if an earlier start was not made on every peer, use a new group")});
}

std::set<uint32_t> Worlds::nodes_of(const World& world, const std::vector<uint32_t>& ranks) {
  std::set<uint32_t> nodes;
  for (uint32_t node = 0; ranks.empty() && node < world.shape.nodes; ++node) nodes.insert(node);
  for (const uint32_t rank : ranks) {
    if (rank < world.shape.size()) nodes.insert(rank / world.shape.ranks_per_node);
  }
  return nodes;
}

void Worlds::fenced(const std::string& name, const std::vector<uint32_t>& ranks, std::string data,
                    pmix::FenceDone done) {
  World* world = named(name);
  if (world == nullptr) return done(std::nullopt);
  tell(*world, {.kind = News::Kind::kFenced, .ranks = ranks, .data = {data.begin(), data.end()}});
  Fences& fences = world->fences[ranks];
  fences.given[world->shape.node].push_back(std::move(data));
  fences.waiting.push_back(std::move(done));
  pass_fence(*world, ranks);
}

void Worlds::pass_fence(World& world, const std::vector<uint32_t>& ranks) {
  Fences& fences = world.fences[ranks];
  const auto nodes = nodes_of(world, ranks);
  if (fences.waiting.empty() ||
      std::any_of(nodes.begin(), nodes.end(), [&](uint32_t node) { return fences.given[node].empty(); }))
    return;
  std::string all;
  for (const uint32_t node : nodes) {
    all += fences.given[node].front();
    fences.given[node].pop_front();
  }
  fences.waiting.front()(std::move(all));
  fences.waiting.pop_front();
}

void Worlds::tell(const World& world, News news) {
  if (world.shape.nodes == 1) return;
  news.group = world.group;
  news.round = world.round;
  news.ranks_per_node = world.shape.ranks_per_node;
  const std::string message = wire::encode(news);
  for (const uint32_t node : nodes_of(world, news.ranks)) {
    if (node != world.shape.node && !lost_.contains(node)) peers_.send(node, message);
  }
}

void Worlds::hear(uint32_t peer, const std::string& message) {
  const auto news = wire::decode<News>(message);
  if (!news) return lose(peer, news.error().message);
  const std::string name = common_name(news->group, news->round);
  if (World* world = named(name)) return take(*world, peer, *news);
  if (const auto found = rounds_.find(news->group); found != rounds_.end() && news->round <= found->second)
    return;
  if (early_.size() >= kMaxEarlyWorlds) return lose(peer, text("it is ", kMaxEarlyWorlds, " launches ahead"));
  early_[name].emplace_back(peer, *news);
}

void Worlds::take(World& world, uint32_t peer, const News& news) {
  world.absent.erase(peer);
  const News from_peer{news.kind, news.status, text(news.message, " (on ", peers_.name_of(peer), ")")};
  if (news.ranks_per_node != world.shape.ranks_per_node) {
    return abort(world,
                 {News::Kind::kAborted, kStatusBobbinFailed,
                  text(peers_.name_of(peer), " started ", news.ranks_per_node, " children, and this node ",
                       world.shape.ranks_per_node, ": give every peer the same -n")});
  }
  if (news.kind == News::Kind::kDeserted) desert(world, from_peer);
  if (news.kind == News::Kind::kAborted) abort(world, from_peer);
  if (news.kind == News::Kind::kEnded) world.ended.insert(peer);
  if (news.kind != News::Kind::kFenced) return;
  world.fences[news.ranks].given[peer].emplace_back(news.data.begin(), news.data.end());
  pass_fence(world, news.ranks);
}

void Worlds::lose(uint32_t peer, const std::string& reason) {
  const auto [entry, fresh] =
      lost_.emplace(peer, text("the peer ", peers_.name_of(peer), " is lost: ", reason));
  if (!fresh) return;
  outbox_.add({api::ReportKind::kDiagnostic, {}, {}, entry->second});
  for (auto& [first, world] : worlds_) {
    if (world.shape.nodes > 1 && !world.ended.contains(peer))
      desert(world, {News::Kind::kDeserted, kStatusBobbinFailed, entry->second});
  }
}

}  // namespace bobbin::service
