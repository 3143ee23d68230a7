// Each launch is an MPI world, in case its children ask. This joins a world's ranks across the peers, and
// ends it when a rank leaves before MPI_Finalize.
#pragma once

#include <map>
#include <set>

#include "executor/service/outbox.h"
#include "executor/service/peers.h"
#include "executor/service/pmix_host.h"

namespace bobbin::service {

class Worlds : public pmix::Listener {
 public:
  Worlds(Loop& loop, Outbox& outbox, Peers& peers) : loop_(loop), outbox_(outbox), peers_(peers) {}

  Peers::Observer peer_observer();

  Result<Variables> open(const api::LaunchChildContainer& launch);
  // Where a rank of that launch speaks MPICH's protocol, PMI. Without it, each would run as a world of one.
  std::optional<Output> pmi_output(uint32_t first) const;
  void launched(uint32_t first);
  void launch_failed(uint32_t first, uint8_t status, const std::string& reason);
  // Comes before the exit is reported. `how` completes "rank 3 ...".
  void exited(uint32_t child, uint8_t status, const std::string& how);

  void connected(const std::string& name, uint32_t rank) override;
  void finalized(const std::string& name, uint32_t rank) override;
  void aborted(const std::string& name, uint32_t rank, int status, const std::string& message) override;
  void fenced(const std::string& name, const std::vector<uint32_t>& ranks, std::string data,
              pmix::FenceDone done) override;

 private:
  // What one peer tells the others about a world.
  struct News {
    static constexpr uint32_t kVersion = 1;
    enum class Kind : uint8_t { kLaunched, kFenced, kDeserted, kAborted, kEnded };
    friend constexpr auto names_of(Kind /*tag*/) {
      return std::array{"launched", "fenced", "deserted", "aborted", "ended"};
    }

    Kind kind = Kind::kLaunched;
    uint8_t status = 0;
    std::string message;
    std::vector<uint32_t> ranks;  // of a fence
    std::vector<char> data;
    std::string group;
    uint32_t round = 0;  // peers pair their launches by group, in order
    uint32_t ranks_per_node = 0;
    BOBBIN_FIELDS(kind, status, message, ranks, data, group, round, ranks_per_node)
  };

  // The fences among one set of ranks, which every node passes in the same order.
  struct Fences {
    std::map<uint32_t, std::deque<std::string>> given;  // by node
    std::deque<pmix::FenceDone> waiting;
  };

  struct World {
    pmix::World shape;
    std::string group;
    uint32_t round = 0;
    uint32_t first_child = 0;
    std::set<uint32_t> alive;  // children
    std::set<uint32_t> finalized;
    bool is_mpi = false;
    bool aborted = false;
    std::optional<News> desertion;  // the first rank that ended without finalizing
    std::set<uint32_t> absent;      // peers that have not launched
    std::set<uint32_t> ended;       // peers whose ranks have all ended
    std::map<std::vector<uint32_t>, Fences> fences;
    Timer patience;
    Watch pmi;
  };

  World* named(const std::string& name);
  std::string common_name(const std::string& group, uint32_t round) const;
  void hear(uint32_t peer, const std::string& message);
  void take(World& world, uint32_t peer, const News& news);
  void lose(uint32_t peer, const std::string& reason);
  void tell(const World& world, News news);
  void desert(World& world, const News& news);
  void abort(World& world, const News& news);
  void refuse_pmi(World& world);
  void remind(World& world);
  void close(World& world);
  static std::set<uint32_t> nodes_of(const World& world, const std::vector<uint32_t>& ranks);
  static void pass_fence(World& world, const std::vector<uint32_t>& ranks);

  Loop& loop_;
  Outbox& outbox_;
  Peers& peers_;
  std::map<uint32_t, World> worlds_;  // by first child
  std::map<std::string, uint32_t> names_;
  std::map<std::string, uint32_t> rounds_;                               // launches so far, by group
  std::map<std::string, std::vector<std::pair<uint32_t, News>>> early_;  // for worlds not yet launched here
  std::map<uint32_t, std::string> lost_;
};

}  // namespace bobbin::service
