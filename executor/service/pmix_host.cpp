#include "executor/service/pmix_host.h"

#include <pmix.h>
#include <pmix_server.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "executor/files/tree.h"

namespace bobbin::service::pmix {
namespace {

// The library's callbacks carry no pointer of the caller's.
struct Host {
  Mailbox* mailbox = nullptr;
  Listener* listener = nullptr;
  uint32_t own_node = 0;
  std::string directory;
} host;

Result<> checked(pmix_status_t status, const char* action) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
  return fail("PMIx: ", action, ": ", PMIx_Error_string(status));
}

void ignore_outcome(pmix_status_t /*status*/, void* /*data*/) {}
void delete_string(void* kept) { delete static_cast<std::string*>(kept); }

class Infos {
 public:
  Infos() = default;
  Infos(const Infos&) = delete;
  Infos& operator=(const Infos&) = delete;
  ~Infos() {
    for (pmix_info_t& each : items_) PMIX_INFO_DESTRUCT(&each);
  }

  void add(const char* key, const void* value, pmix_data_type_t type) {
    PMIx_Info_load(&items_.emplace_back(), key, value, type);
  }
  void add(const char* key, const std::string& value) { add(key, value.c_str(), PMIX_STRING); }
  void add(const char* key, uint32_t value) { add(key, &value, PMIX_UINT32); }
  void set(const char* key) { add(key, nullptr, PMIX_BOOL); }
  Result<> add_map(const char* key, const std::string& list, decltype(&PMIx_generate_regex) compress) {
    char* map = nullptr;
    TRY(checked(compress(list.c_str(), &map), key));
    add(key, map, PMIX_REGEX);
    std::free(map);
    return {};
  }
  pmix_info_t* data() { return items_.data(); }
  size_t size() const { return items_.size(); }

 private:
  std::vector<pmix_info_t> items_;
};

// Not the host's own name: two peers may share a host, and have no memory in common even so.
std::string node_name(uint32_t node) { return text("peer", node); }

std::string directory_of(const World& world) { return text(host.directory, "/", world.name); }

pmix_proc_t process(const World& world, uint32_t rank) {
  pmix_proc_t named{.rank = rank};
  world.name.copy(named.nspace, PMIX_MAX_NSLEN);
  return named;
}

std::string ranks_on(const World& world, uint32_t node) {
  std::string list;
  for (uint32_t index = 0; index < world.ranks_per_node; ++index)
    list += text(index > 0 ? "," : "", node * world.ranks_per_node + index);
  return list;
}

template <void (Listener::*kHear)(const std::string&, uint32_t)>
pmix_status_t on_client(const pmix_proc_t* client, void* /*object*/, pmix_op_cbfunc_t /*done*/,
                        void* /*data*/) {
  host.mailbox->post([who = *client] { (host.listener->*kHear)(who.nspace, who.rank); });
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t on_abort(const pmix_proc_t* client, void* /*object*/, int status, const char* message,
                       pmix_proc_t* /*targets*/, size_t /*count*/, pmix_op_cbfunc_t done, void* data) {
  host.mailbox->post(
      [who = *client, status, said = std::string(message != nullptr ? message : ""), done, data] {
        host.listener->aborted(who.nspace, who.rank, status, said);
        if (done != nullptr) done(PMIX_SUCCESS, data);
      });
  return PMIX_SUCCESS;
}

pmix_status_t on_fence(const pmix_proc_t* members, size_t count, const pmix_info_t* /*infos*/,
                       size_t /*info_count*/, char* data, size_t size, pmix_modex_cbfunc_t done,
                       void* context) {
  if (count == 0) return PMIX_ERR_BAD_PARAM;
  const std::string world = members->nspace;
  std::vector<uint32_t> ranks;
  for (const pmix_proc_t& each : std::span(members, count)) {
    if (world != each.nspace) return PMIX_ERR_NOT_SUPPORTED;
    ranks.push_back(each.rank);
  }
  std::sort(ranks.begin(), ranks.end());
  if (ranks.back() == PMIX_RANK_WILDCARD) ranks.clear();
  const FenceDone finish = [done, context](std::optional<std::string> all) {
    if (!all) return done(PMIX_ERR_UNREACH, nullptr, 0, context, nullptr, nullptr);
    auto* kept = new std::string(std::move(*all));
    done(PMIX_SUCCESS, kept->data(), kept->size(), context, delete_string, kept);
  };
  host.mailbox->post(
      [=, given = std::string(data, data + size)] { host.listener->fenced(world, ranks, given, finish); });
  return PMIX_SUCCESS;
}

Result<> describe(const World& world, Infos& infos) {
  std::vector<std::string> nodes;
  std::vector<std::string> ranks;
  for (uint32_t node = 0; node < world.nodes; ++node) {
    nodes.push_back(node_name(world.nodes > 1 ? node : host.own_node));
    ranks.push_back(ranks_on(world, node));
  }
  for (const char* key : {PMIX_JOB_SIZE, PMIX_UNIV_SIZE, PMIX_MAX_PROCS}) infos.add(key, world.size());
  infos.add(PMIX_JOBID, world.name);
  infos.add(PMIX_JOB_NUM_APPS, 1);
  infos.add(PMIX_APPNUM, 0);
  infos.add(PMIX_LOCAL_SIZE, world.ranks_per_node);
  infos.add(PMIX_LOCAL_PEERS, ranks[world.node]);
  infos.add(PMIX_TMPDIR, host.directory);
  infos.add(PMIX_NSDIR, directory_of(world));
  TRY(infos.add_map(PMIX_NODE_MAP, join(nodes, ","), PMIx_generate_regex));
  return infos.add_map(PMIX_PROC_MAP, join(ranks, ";"), PMIx_generate_ppn);
}

// Open MPI 4 runs each rank alone unless it is told to ask PMIx. Its shared memory goes in the world's
// directory, where a rank that is killed leaves nothing behind.
std::vector<std::string> open_mpi_settings(const World& world) {
  std::vector<std::string> settings = {"OMPI_MCA_schizo=ompi", "OMPI_MCA_ess=pmi",
                                       "OMPI_MCA_btl_vader_backing_directory=" + directory_of(world)};
  cpu_set_t usable;
  if (sched_getaffinity(0, sizeof usable, &usable) == 0 &&
      std::cmp_greater(world.ranks_per_node, CPU_COUNT(&usable)))
    settings.emplace_back("OMPI_MCA_mpi_oversubscribe=1");
  return settings;
}

}  // namespace

Result<> start(Mailbox& mailbox, Listener& listener, uint32_t own_node, const std::string& directory) {
  host = {&mailbox, &listener, own_node, directory};
  static pmix_server_module_t module{.client_connected = on_client<&Listener::connected>,
                                     .client_finalized = on_client<&Listener::finalized>,
                                     .abort = on_abort,
                                     .fence_nb = on_fence};
  // The other stores make shared-memory files for each world, whether or not it is an MPI program.
  setenv("PMIX_MCA_gds", "hash", 0);
  Infos infos;
  infos.add(PMIX_SERVER_TMPDIR, directory);
  infos.add(PMIX_SYSTEM_TMPDIR, directory);
  infos.add(PMIX_HOSTNAME, node_name(own_node));
  return checked(PMIx_server_init(&module, infos.data(), infos.size()), "start the server");
}

// The library takes its work in order, so it knows each rank before that can connect.
Result<Variables> add_world(const World& world) {
  const pmix_proc_t first = process(world, world.first_rank());
  Infos infos;
  TRY(describe(world, infos));
  mkdir(directory_of(world).c_str(), 0700);  // on a full disk, children that are not MPI ranks still run
  TRY(checked(PMIx_server_register_nspace(first.nspace, static_cast<int>(world.ranks_per_node), infos.data(),
                                          infos.size(), nullptr, nullptr),
              "register the ranks"));
  for (uint32_t index = 0; index < world.ranks_per_node; ++index) {
    const pmix_proc_t client = process(world, first.rank + index);
    TRY(checked(PMIx_server_register_client(&client, getuid(), getgid(), nullptr, ignore_outcome, nullptr),
                "register a rank"));
  }
  char** given = nullptr;
  TRY(checked(PMIx_server_setup_fork(&first, &given), "prepare the environment"));
  Variables variables{open_mpi_settings(world), [rank = first.rank](uint32_t index) {
                        return std::vector{text("PMIX_RANK=", rank + index)};
                      }};
  for (char** each = given; each != nullptr && *each != nullptr; ++each) {
    variables.shared.emplace_back(*each);
    std::free(*each);
  }
  std::free(given);
  return variables;
}

void remove_world(const World& world) {
  PMIx_server_deregister_nspace(process(world, 0).nspace, ignore_outcome, nullptr);
  (void)delete_tree(directory_of(world), false);
}

}  // namespace bobbin::service::pmix
