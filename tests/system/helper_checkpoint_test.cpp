// The helper's guards on checkpoints. A script stands in for CRIU: it dumps nothing, and fails to restore.
#include <sys/syscall.h>
#include <unistd.h>

#include "common/packets.h"
#include "tests/system/harness/direct_helper.h"

namespace bobbin::test::direct {
namespace {

constexpr const char* kCriu = "/var/opt/bobbin/stand-in-criu";
constexpr const char* kKey = "/var/opt/bobbin/etc/hadoop/bobbin/cluster.key";
constexpr const char* kReached = "CRIU failed with status 42";
constexpr const char* kRefused = "the checkpoint is refused";

void set_key(char digit) { write_file(kKey, "bobbin-cluster-key 1 " + std::string(64, digit) + "\n", 0400); }

Round round_of(uint32_t number, const char* checkpoint = "saved") { return {id_of(checkpoint), number}; }

struct Exchange {
  std::string answer;
  Words packets;
};

// A node with checkpoints, and its helper. An earlier test's key is put back afterwards.
class Node : public Helper {
 public:
  Node() {
    write_file(kCriu, "#!/bin/sh\n[ \"$1\" != restore ] || exit 42\n", 0755);
    configure_bobbin(text("checkpoint.enabled=true\ncheckpoint.criu=", kCriu));
    mkdir(split_path(kKey).parent.c_str(), 0755);
    mkdir(state_path("images").c_str(), 0700);
    set_key('a');
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() {
    run({{"find", state_path("images"), "-mindepth", "1", "-delete"}});
    if (key_.empty()) unlink(kKey);
    if (!key_.empty()) write_file(kKey, key_);
  }

  // Gives the operation a socket to read, one to write, or both. Only one of the two streams may be long.
  [[nodiscard]] Exchange exchange(const Operation& operation, const std::optional<Words>& input,
                                  bool has_output) const {
    FdPair in = sockets_made_by(kServiceUser);
    FdPair out = sockets_made_by(kServiceUser);
    std::vector<int> descriptors;
    if (input) descriptors.push_back(in.second.get());
    if (has_output) descriptors.push_back(out.second.get());
    const Fd reply = post(encoded(operation), descriptors);
    in.second.close();
    out.second.close();
    for (const std::string& packet : input.value_or(Words{})) (void)send_packet(in.first, packet);
    in.first.close();
    Words packets = read_packets(out.first);
    return {read_answer(reply), std::move(packets)};
  }

  [[nodiscard]] Exchange cargo(const op::Cargo& request, const Words& input) const {
    return exchange(request, input, true);
  }

  [[nodiscard]] Exchange dump(uint32_t round = 0, bool last = true) const {
    return exchange(op::Dump{id_of("direct"), round_of(round), last}, std::nullopt, true);
  }

  [[nodiscard]] std::string receive(const Words& packets, uint32_t round = 0) const {
    return exchange(op::ReceiveDump{id_of("direct"), "alice", round_of(round)}, packets, false).answer;
  }

  void start_frozen(const Words& command = {}) const {
    op::Launch request = launch_as("alice", Isolation::kMovable);
    request.binds = {{scratch(""), scratch(""), 0}};  // The job's streams are there.
    EXPECT(is_alive(start_ready(request, command)));
    EXPECT_EQ(ask(op::Freeze{request.id}), kAccepted);
    EVENTUALLY(is_frozen("direct"));
  }

  [[nodiscard]] std::string restore(const std::string& user, Isolation level = Isolation::kMovable) const {
    op::Launch request = launch_as(user, level);
    request.binds = {{scratch(""), scratch(""), 0}};
    std::string answer = start(op::Restore{request});
    EVENTUALLY_EQ(ask(op::Release{id_of("direct")}), kAccepted);
    return answer;
  }

 private:
  static Words read_packets(const Fd& socket) {
    Words packets;
    std::string buffer(kMaxSealedBytes, '\0');
    do {
      packets.emplace_back(value_of(receive_packet(socket, buffer)));
    } while (!packets.back().empty());
    packets.pop_back();
    return packets;
  }

  std::string key_ = read_file(kKey);
};

Words accepted(const Exchange& exchange) {
  EXPECT_EQ(exchange.answer, kAccepted);
  return exchange.packets;
}

op::Cargo sealing(const std::string& user = "alice") { return {user, round_of(0), false}; }
op::Cargo unsealing(const std::string& user = "alice") { return {user, round_of(0), true}; }

HOST_TEST(helper_checkpoint, nothing_is_sealed_unless_root_enabled_it_and_alone_can_read_the_key) {
  const Node node;
  for (const auto& [owner, mode, cause] :
       {std::tuple{"root", 0440, "others than root"}, {kServiceUser, 0400, "belongs to"}}) {
    const ChangedMode changed(kKey, owner, mode);
    EXPECT_CONTAINS(node.cargo(sealing(), {}).answer, cause);
  }
  configure_bobbin("checkpoint.enabled=false");
  EXPECT_CONTAINS(node.cargo(sealing(), {}).answer, "checkpoints are off");
}

HOST_TEST(helper_checkpoint, uses_no_program_or_directory_that_is_not_roots) {
  const Node node;
  node.start_frozen();
  const Words packets = accepted(node.dump());
  node.end();
  EXPECT_EQ(node.receive(packets), kAccepted);
  for (const std::string& path : {std::string(kCriu), program_path("hook"), state_path("images")}) {
    const ChangedMode changed(path, kServiceUser, 0755);
    EXPECT_CONTAINS(node.restore("alice"), path + " belongs to");
  }
}

HOST_TEST(helper_checkpoint, streams_only_for_a_permitted_user_on_sockets_of_the_service_accounts) {
  const Node node;
  FdPair bobs = sockets_made_by("bob");
  shutdown(bobs.first.get(), SHUT_WR);
  EXPECT_CONTAINS(node.ask(sealing(), {bobs.second.get(), bobs.second.get()}), "caller's own");
  EXPECT_CONTAINS(node.ask(sealing()), "needs 2 descriptors");
  configure("banned.users=alice");
  EXPECT_CONTAINS(node.cargo(sealing(), {}).answer, "banned");
  EXPECT_CONTAINS(node.receive({}), "banned");
  EXPECT_CONTAINS(node.restore("alice"), "banned");
}

HOST_TEST(helper_checkpoint, a_frame_opens_only_unchanged_in_its_place_in_its_own_stream) {
  const Node node;
  const Words plain = {"first", "second"};
  const Words sealed = accepted(node.cargo(sealing(), plain));  // The opening, the two, and the end.
  const Words again = accepted(node.cargo(sealing(), plain));
  EXPECT_EQ(accepted(node.cargo(unsealing(), sealed)), plain);
  const auto flipped = [&](size_t at) {
    Words packets = sealed;
    packets[1][at] ^= 1;
    return packets;
  };
  for (const auto& [how, packets] : {std::pair{"altered", flipped(1)},
                                     {"flagged as the last", flipped(0)},
                                     {"reordered", {sealed[0], sealed[2], sealed[1], sealed[3]}},
                                     {"spliced", {sealed[0], again[1], sealed[2], sealed[3]}},
                                     {"cut short", {sealed[0], sealed[1]}}}) {
    const Note note(how);
    EXPECT_CONTAINS(node.cargo(unsealing(), packets).answer, kRefused);
  }
}

HOST_TEST(helper_checkpoint, a_stream_opens_only_for_what_it_was_sealed_for) {
  add_user("alias", uid_of("alice"));
  const Node node;
  const Words sealed = accepted(node.cargo(sealing(), {}));
  for (const op::Cargo& request :
       {unsealing("alias"), {"alice", round_of(1), true}, {"alice", round_of(0, "other"), true}}) {
    EXPECT_CONTAINS(node.cargo(request, sealed).answer, kRefused);
  }
  EXPECT_CONTAINS(node.receive(sealed), kRefused);
  set_key('b');
  EXPECT_CONTAINS(node.cargo(unsealing(), sealed).answer, kRefused);
  set_key('a');
  EXPECT_EQ(node.cargo(unsealing(), sealed).answer, kAccepted);
  write_file("/etc/passwd", "alice:x:42000:42000::/:/bin/sh\n" + read_file("/etc/passwd"));
  EXPECT_CONTAINS(node.cargo(unsealing(), sealed).answer, kRefused);
}

HOST_TEST(helper_checkpoint, a_round_follows_only_the_one_that_it_was_made_after) {
  const Node node;
  node.start_frozen();
  const Words abandoned = accepted(node.dump(0, false));
  const Words first = accepted(node.dump(0, false));
  const Words second = accepted(node.dump(1));
  EXPECT_CONTAINS(node.dump(kMaxRounds).answer, "at most");
  node.end();
  EXPECT_CONTAINS(node.restore("alice"), "is missing");  // The origin's own copy has lost its pages.
  EXPECT_EQ(node.receive(abandoned), kAccepted);
  EXPECT_CONTAINS(node.receive(second, 1), kRefused);
  EXPECT_EQ(node.receive(first), kAccepted);
  EXPECT_EQ(node.receive(second, 1), kAccepted);
}

HOST_TEST(helper_checkpoint, restores_only_for_the_same_user_with_no_group_that_she_has_left) {
  const std::string groups = read_file("/etc/group");
  append_file("/etc/group", "team:x:42000:alice\n");
  add_user("alias", uid_of("alice"));
  const Node node;
  node.start_frozen();
  const Words packets = accepted(node.dump());
  node.end();
  EXPECT_EQ(node.receive(packets), kAccepted);
  EXPECT_CONTAINS(node.restore("alice"), kReached);
  EXPECT_CONTAINS(node.restore("alice", Isolation::kHadoop), "only a movable container");
  EXPECT_CONTAINS(node.restore("alias"), "another user's");
  write_file("/etc/group", groups);
  EXPECT_CONTAINS(node.restore("alice"), "the group 42000");
}

HOST_TEST(helper_checkpoint, dumps_only_a_movable_container_and_its_last_round_only_when_frozen) {
  const Node node;
  for (const auto& [level, cause] :
       {std::pair{Isolation::kStandard, "is not movable"}, {Isolation::kMovable, "is not frozen"}}) {
    EXPECT(is_alive(node.start_ready(launch_as("alice", level))));
    EXPECT_CONTAINS(node.dump().answer, cause);
    node.end();
  }
}

// The service account can put other processes in a cgroup of its own.
HOST_TEST(helper_checkpoint, dumps_no_process_but_an_init_that_a_movable_launch_of_that_user_made) {
  const Node node;
  const SpareCgroup lent("lent", kServiceUser);
  op::Launch request = launch_as("alice", Isolation::kMovable);
  request.borrowed_cgroups = {lent.path()};
  for (const op::Launch& other : {launch_as("bob", Isolation::kMovable), launch_as("alice")}) {
    const Note note(other.user);
    op::Launch stranger = other;
    stranger.id = id_of("stranger");
    EXPECT_EQ(node.start(launch_operation(request)), kAccepted);
    EVENTUALLY(contains(read_file(scratch("status")), "exited"));
    write_file(lent.path() + "/cgroup.procs", text(node.start_ready(stranger)));
    const std::string answer = node.dump(0, false).answer;
    node.end();
    EVENTUALLY_EQ(node.ask(op::Release{stranger.id}), kAccepted);
    EXPECT_CONTAINS(answer, "has no init");
  }
}

// The answer to a dump of a job that has run this Perl, once `change` has been made.
std::string dump_after(
    const Node& node, const std::string& perl, const std::function<void()>& change = [] {}) {
  node.start_frozen({"/usr/bin/perl", "-MSocket", "-e", perl + " or die; $| = 1; print qq(ready\n); sleep"});
  change();
  std::string answer = node.dump().answer;
  node.end();
  return answer;
}

HOST_TEST(helper_checkpoint, saves_no_job_that_holds_a_file_that_its_user_could_not_open_again) {
  const Node node;
  const std::string holds = "open(F, '" + scratch("above/file") + "')";
  make_directory(scratch("above"));
  write_file(scratch("above/file"), "");
  EXPECT_EQ(dump_after(node, holds), kAccepted);
  for (const char* name : {"above/file", "above"}) {
    const Note note(name);
    std::optional<ChangedMode> closed;
    EXPECT_CONTAINS(dump_after(node, holds, [&] { closed.emplace(scratch(name), "root", 0700); }),
                    "may not open");
  }
}

HOST_TEST(helper_checkpoint, carries_no_file_that_its_user_could_not_read) {
  const Node node;
  const std::string file = scratch("drop-box");
  const std::string holds = "open(F, '>>" + file + "')";
  for (const auto& [mode, answer] : {std::pair{0666, kAccepted}, {0622, "Permission denied"}}) {
    write_file(file, "root's", mode);
    EXPECT_CONTAINS(dump_after(node, holds, [&] { unlink(file.c_str()); }), answer);
  }
}

HOST_TEST(helper_checkpoint, saves_no_job_that_would_gain_by_roots_opening_its_descriptors) {
  const Node node;
  EXPECT_CONTAINS(dump_after(node, "open(F, '/proc/self/maps')"), "root must not open");
  EXPECT_CONTAINS(
      dump_after(node, "socket(S, AF_UNIX, SOCK_STREAM, 0); bind(S, pack('S', AF_UNIX)); listen(S, 1)"),
      "abstract");
  // A msghdr of a 64-bit machine, with one byte and standard input.
  const std::string sends = text(
      "socketpair(A, B, AF_UNIX, SOCK_STREAM, 0); $byte = 'x'; $data = pack('P Q', $byte, 1);"
      "$rights = pack('Q i i i x4', 20, SOL_SOCKET, SCM_RIGHTS, 0);"
      "$message = pack('x16 P Q P Q x8', $data, 1, $rights, 24); 1 == syscall(",
      SYS_sendmsg, ", fileno(A), $message, 0)");
  EXPECT_CONTAINS(dump_after(node, sends), "yet to receive");
}

}  // namespace
}  // namespace bobbin::test::direct
