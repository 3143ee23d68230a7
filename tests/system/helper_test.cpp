// The helper's guards on its caller, its requests, users, directories and cgroups.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "common/wire.h"
#include "tests/system/harness/direct_helper.h"

namespace bobbin::test::direct {
namespace {

op::MakeDirectories directory_for_alice(const std::string& path, uint32_t mode = 02750) {
  return {"alice", {{path, mode, true}}};
}

TEST(helper, serves_the_service_account_until_it_hangs_up) {
  Helper helper;
  EXPECT_EQ(helper.launch(launch_as("alice")), kAccepted);
  expect_ok(helper.hang_up());
}

TEST(helper, serves_no_one_else_even_if_they_can_run_it) {
  const ChangedMode open_to_all(kHelper, "root", 04755);
  for (const char* caller : {"alice", "root"}) {
    Helper helper(caller);
    EXPECT_CONTAINS(helper.greeting(), "service account");
    expect_exit(helper.hang_up(), 1);
  }
}

TEST(helper, run_by_hand_it_says_what_it_is_for) {
  const Outcome outcome = run({{kHelper, "--help"}, kServiceUser});
  expect_exit(outcome, 1);
  EXPECT_CONTAINS(outcome.err, "bobbind");
}

TEST(helper, refuses_a_configuration_that_the_service_account_can_change) {
  const ChangedMode config(kConfig, kServiceUser, 0644);
  EXPECT_CONTAINS(Helper().greeting(), kConfig);
}

HOST_TEST(helper, refuses_a_configuration_that_others_can_write_or_replace) {
  const std::string directory = split_path(kConfig).parent;
  for (const auto& [path, mode] : {std::pair<std::string, mode_t>{kConfig, 0664}, {directory, 0757}}) {
    const ChangedMode changed(path, "root", mode);
    EXPECT_CONTAINS(Helper().greeting(), path + " is writable by others");
  }
}

HOST_TEST(helper, refuses_a_configuration_beyond_its_limit) {
  configure(std::string(kMaxConfigBytes, '#'));
  EXPECT_CONTAINS(Helper().greeting(), "larger than the limit");
}

HOST_TEST(helper, refuses_a_shared_group_that_the_service_account_is_not_in) {
  configure(text(kGroupKey, "=bob"));
  EXPECT_CONTAINS(Helper().greeting(), "a group that bobbin is in");
}

TEST(helper, refuses_programs_and_records_that_are_not_roots) {
  for (const std::string& path : {program_path("init"), program_path("monitor"), program_path("worker"),
                                  program_path("localizer"), state_path("helper")}) {
    const ChangedMode changed(path, kServiceUser, 0755);
    EXPECT_CONTAINS(Helper().greeting(), path);
  }
}

HOST_TEST(helper, has_no_library_search_path_of_its_own) {
  const std::string dynamic_section = expect_ok(run({{"readelf", "--dynamic", kHelper}}));
  EXPECT_CONTAINS(dynamic_section, "libc.so");
  for (const char* tag : {"RPATH", "RUNPATH"}) EXPECT_LACKS(dynamic_section, tag);
}

TEST(helper, a_malformed_request_gets_an_error) {
  const Helper helper;
  const std::string good = encoded(op::CheckUser{"alice"});
  const auto with_byte = [&](size_t at, char byte) { return std::string(good).replace(at, 1, 1, byte); };
  constexpr size_t kOperation = 12;  // After the version and the id.
  EXPECT_CONTAINS(helper.send(with_byte(0, 99)), "version");
  for (const std::string& bytes : {good + "x", with_byte(kOperation, 99), with_byte(kOperation + 4, 0x7f),
                                   with_byte(good.size() - 1, 0)}) {
    EXPECT_CONTAINS(helper.send(bytes), "malformed");
  }
  EXPECT_CONTAINS(helper.ask(op::Thaw{id_of("ghost"), static_cast<ExecutionType>(9)}), "malformed");
  helper.expect_still_serving();
}

TEST(helper, a_request_cut_short_anywhere_gets_an_error) {
  const Helper helper;
  op::Launch request = launch_as("alice");
  request.directories = {{scratch("made"), 0750, true}};
  const std::string whole = encoded(request);
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_CONTAINS(helper.send(whole.substr(0, size)), "truncated");
  helper.expect_still_serving();
}

TEST(helper, an_oversized_request_gets_an_error) {
  const Helper helper;
  EXPECT_CONTAINS(helper.ask(op::CheckUser{std::string(kMaxRequestBytes, 'a')}), "larger");
  helper.expect_still_serving();
}

// More than send_bytes() would ever send.
TEST(helper, a_request_with_too_many_descriptors_gets_an_error) {
  const Helper helper;
  const FdPair reply = sockets_made_by(kServiceUser);
  const std::vector<int> numbers(4 * kMaxDescriptors, reply.second.get());
  alignas(cmsghdr) std::array<char, CMSG_SPACE(4 * kMaxDescriptors * sizeof(int))> control = {};
  auto* header = reinterpret_cast<cmsghdr*>(control.data());
  *header = {.cmsg_len = control.size(), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), numbers.data(), numbers.size() * sizeof(int));
  std::string bytes = encoded(op::CheckUser{"alice"});
  iovec data = {bytes.data(), bytes.size()};
  const msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  must(sendmsg(helper.channel().get(), &message, 0), "sendmsg");
  EXPECT_CONTAINS(read_answer(reply.first), "descriptors");
  helper.expect_still_serving();
}

TEST(helper, a_request_without_its_descriptors_gets_an_error) {
  const Helper helper;
  EXPECT_CONTAINS(helper.ask(launch_as("alice")), "descriptors");
  EXPECT_CONTAINS(helper.ask(op::StartWorker{"alice"}), "descriptors");
  value_of(send_bytes(helper.channel(), encoded(op::CheckUser{"alice"})));
  EXPECT_CONTAINS(read_answer(helper.channel()), "reply socket");
  helper.expect_still_serving();
}

TEST(helper, writes_no_reply_to_a_file_or_to_someone_elses_socket) {
  const Helper helper;
  const Descriptor file = open_path(scratch("file"), O_WRONLY | O_CREAT);
  const FdPair bobs = sockets_made_by("bob");
  std::array<int, 2> stream = {};
  must(seteuid(uid_of(kServiceUser)), "seteuid");
  must(socketpair(AF_UNIX, SOCK_STREAM, 0, stream.data()), "socketpair");
  must(seteuid(0), "seteuid");
  for (const int target : {file.get(), bobs.first.get(), stream[0]}) {
    value_of(send_bytes(helper.channel(), encoded(op::CheckUser{"alice"}), std::vector{target}));
    helper.expect_still_serving();  // Requests are taken in order, so the refusal has been sent.
    pollfd refusal = {helper.channel().get(), POLLIN, 0};
    EXPECT_EQ(poll(&refusal, 1, 0), 1);
    EXPECT_CONTAINS(read_answer(helper.channel()), "reply socket");
  }
  EXPECT_EQ(read_file(scratch("file")), "");
}

HOST_TEST(helper, does_not_wait_for_a_caller_that_reads_no_reply) {
  const Helper helper;
  const FdPair full = sockets_made_by(kServiceUser);
  while (send_bytes(full.second, "unread", {}, MSG_DONTWAIT)) {
  }
  value_of(send_bytes(helper.channel(), encoded(op::Kill{id_of("ghost")}), std::vector{full.second.get()}));
  helper.expect_still_serving();
}

TEST(helper, corrupted_requests_are_answered_and_leak_no_descriptor) {
  const Helper helper;
  const size_t descriptors = list_directory(proc(helper.pid(), "fd")).size();
  // None of these names anything that exists, so no corruption of them can do harm.
  const Words originals = {encoded(op::Signal{id_of("ghost"), 1 << 30, 0}),
                           encoded(op::Freeze{id_of("ghost")}),
                           encoded(op::MakeDirectories{"no-such-user", {{scratch("a/b"), 0700, true}}})};
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  for (int round = 0; round < (in_vm() ? 200 : 1000); ++round) {
    std::string bytes = originals[round % originals.size()];
    for (int i = 0; i <= round % 4; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    const Note note(quote(bytes));
    EXPECT_NE(helper.send(bytes, {STDERR_FILENO}), "");
  }
  helper.expect_still_serving();
  EVENTUALLY_EQ(list_directory(proc(helper.pid(), "fd")).size(), descriptors);
}

TEST(helper, a_bad_id_is_refused) {
  const Helper helper;
  const std::string good = encoded(op::Release{id_of("x")});
  EXPECT_EQ(helper.send(good), kAccepted);
  for (const std::string& id :
       Words{"../x", "", ".", "..", "a/b", scratch("x"), std::string("a\0b", 3), std::string(5000, 'x')}) {
    wire::Writer name;
    name.put(id);
    EXPECT_CONTAINS(helper.send(good.substr(0, good.size() - sizeof(uint32_t) - 1) + name.take()),
                    "malformed");
  }
}

TEST(helper, acts_only_on_containers_that_it_recorded) {
  const Helper helper;
  const ContainerId ghost = id_of("ghost");
  for (const Operation& operation : {Operation(op::Freeze{ghost}),
                                     {op::Thaw{ghost}},
                                     {op::Kill{ghost}},
                                     {op::Signal{ghost, getpid(), 0}}}) {
    EXPECT_CONTAINS(helper.ask(operation), "no record");
  }
}

TEST(helper, never_acts_as_root_a_banned_user_or_a_system_user) {
  add_user("toor", 0);
  add_user("bobs-alias", uid_of("bob"));
  add_user("batch", 777);
  configure("banned.users=bob\nallowed.system.users=root,toor");
  make_directory(scratch("services"), kServiceUser);
  const Helper helper;
  for (const char* user : {"root", "toor", "bob", "bobs-alias", "batch", kServiceUser, "no-such-user"}) {
    EXPECT_CONTAINS(helper.ask(op::CheckUser{user}), user);
    EXPECT_CONTAINS(helper.launch(launch_as(user)), user);
    EXPECT_CONTAINS(helper.ask(op::MakeDirectories{user, {{scratch("services/new"), 0750, true}}}), user);
    EXPECT_CONTAINS(
        helper.send(encoded(op::StartWorker{user}), std::vector<int>(op::StartWorker::kCount, STDERR_FILENO)),
        user);
  }
  EXPECT_EQ(list_directory(scratch("services")), Words{});
}

HOST_TEST(helper, no_odd_account_slips_past_the_rules_for_users) {
  append_file("/etc/passwd", "no-uid:x:4294967295:42000::/:/bin/sh\nno-gid:x:42001:4294967295::/:/bin/sh\n");
  add_user("a/b", 42002);
  add_user("Carol", 42003);
  configure("min.user.id=1\nbanned.users=carol");
  const Helper helper;
  for (const auto& [user, cause] : {std::pair{"no-uid", "never acts as root"},
                                    {"no-gid", "never acts as root"},
                                    {"a/b", "invalid user name"},
                                    {"Carol", "banned"},
                                    {"bobbin-cache", "the cache account"}}) {
    EXPECT_CONTAINS(helper.ask(op::CheckUser{user}), cause);
  }
}

TEST(helper, changes_and_reclaims_only_a_container_that_it_has_recorded) {
  const Helper helper;
  EXPECT_CONTAINS(helper.ask(op::SetAllocation{id_of("unknown"), {}, ExecutionType::kGuaranteed}),
                  "no record");
  EXPECT_CONTAINS(helper.ask(op::SwapIn{id_of("unknown")}), "no record");
  EXPECT_CONTAINS(helper.ask(op::Reclaim{id_of("unknown")}), "no record");
}

TEST(helper, gives_a_user_a_directory_beneath_the_service_accounts) {
  make_directory(scratch("services"), kServiceUser);
  const Helper helper;
  for (int i = 0; i < 2; ++i) EXPECT_EQ(helper.ask(directory_for_alice(scratch("services/new"))), kAccepted);
  EXPECT_EQ(owner_and_mode(scratch("services/new")),
            text(uid_of("alice"), ":", gid_of(kServiceUser), " 2750"));
}

TEST(helper, gives_away_no_directory_that_is_not_the_service_accounts) {
  make_directory(scratch("roots"), "root", 0777);
  make_directory(scratch("services"), kServiceUser);
  make_directory(scratch("services/roots"));
  make_directory(scratch("services/bobs"), "bob");
  write_file(scratch("services/file"), "");
  must(symlink(scratch("roots").c_str(), scratch("services/link").c_str()), "symlink");
  make_directory(scratch("services/own"), kServiceUser);
  must(symlink("own", scratch("services/to-own").c_str()), "symlink");
  make_directory(scratch("locked"), "root", 0700);
  make_directory(scratch("locked/services"), kServiceUser);
  const auto tree = [] {
    return sorted(split(expect_ok(run({{"find", scratch(""), "-printf", R"(%p %U %G %m\n)"}}))));
  };
  const Words before = tree();
  const Helper helper;
  for (const char* path :
       {"roots", "roots/new", "services", "services/roots", "services/bobs", "services/bobs/new",
        "services/file", "services/link", "services/link/", "services/link/new", "services/.", "services/..",
        "services/../roots/new", "services/to-own", "locked/services/new"}) {
    const Note note(path);
    EXPECT_NE(helper.ask(directory_for_alice(scratch(path))), kAccepted);
  }
  EXPECT_NE(helper.ask(directory_for_alice(scratch("services/new").substr(1))), kAccepted);
  EXPECT_NE(helper.ask(directory_for_alice("/proc/self/root" + scratch("services/new"))), kAccepted);
  for (const uint32_t mode : {04750U, 0777U})
    EXPECT_CONTAINS(helper.ask(directory_for_alice(scratch("services/new"), mode)), "mode");
  EXPECT_EQ(tree(), before);
}

op::Launch launch_into(const std::string& cgroup) {
  op::Launch request = launch_as("alice");
  request.borrowed_cgroups = {cgroup};
  return request;
}

TEST(helper, launches_only_into_a_cgroup_of_the_service_accounts) {
  const SpareCgroup services("services", kServiceUser);
  const SpareCgroup roots("roots", "root");
  make_directory(scratch("fake"), kServiceUser);
  const Helper helper;
  EXPECT_EQ(helper.launch(launch_into(services.path())), kAccepted);
  EXPECT(exists(services.path()));
  for (const std::string& path :
       {roots.path(), scratch("fake"), services.path() + "/../../" + cgroup_parent() + ".roots/job",
        services.path() + "/missing"}) {
    const Note note(path);
    EXPECT_NE(helper.launch(launch_into(path)), kAccepted);
  }
}

HOST_TEST(helper, refuses_a_cgroup_that_was_only_delegated_or_that_holds_a_process) {
  const SpareCgroup delegated("delegated", "root");
  must(chown(delegated.path().c_str(), uid_of(kServiceUser), 0), "chown");
  const SpareCgroup taken("taken", kServiceUser);
  const Process bystander(
      {{kProbe, "idle"}, "bob", [&] { write_file(taken.path() + "/cgroup.procs", "0"); }});
  bystander.wait_for_output("ready\n");
  const Helper helper;
  EXPECT_CONTAINS(helper.launch(launch_into(delegated.path())), "does not own");
  EXPECT_CONTAINS(helper.launch(launch_into(taken.path())), "already holds processes");
}

HOST_TEST(helper, reclaims_nothing_from_a_refused_cgroup) {
  const std::string own = cgroup_of("direct", "memory");
  const SpareCgroup roots("roots", "root", "job", own.substr(0, own.find("/" + cgroup_parent())));
  const Helper helper;
  EXPECT_CONTAINS(helper.start(launch_into(roots.path())), "does not own");
  EXPECT_CONTAINS(helper.ask(op::Reclaim{id_of("direct")}), "does not own");
  EXPECT_EQ(helper.ask(op::Release{id_of("direct")}), kAccepted);
}

HOST_TEST(helper, reads_no_memory_back_for_a_refused_cgroup) {
  const SpareCgroup roots("roots", "root");
  const Helper helper;
  EXPECT_CONTAINS(helper.start(launch_into(roots.path())), "does not own");
  EXPECT_CONTAINS(helper.ask(op::SwapIn{id_of("direct")}), "does not own");
  EXPECT_EQ(helper.ask(op::Release{id_of("direct")}), kAccepted);
}

HOST_TEST(helper, a_user_cannot_list_the_containers_cgroups) {
  const Helper helper;
  EXPECT_CONTAINS(run({{"ls", split_path(cgroup_of("direct")).parent}, "bob"}).err, "Permission denied");
}

HOST_TEST(helper, denies_a_limited_number_of_devices) {
  const SpareCgroup services("services", kServiceUser, "direct");
  replace_config(text(read_file(kConfig), "\n[gpu]\nmodule.enabled=true\n[cgroups]\nyarn-hierarchy=",
                      cgroup_parent(), ".services\n"));
  const op::DenyDevices request = {id_of("direct"), DeviceModule::kGpu, std::vector<Device>(513)};
  EXPECT_CONTAINS(Helper().ask(request), "at most 512");
}

TEST(helper, a_refused_cgroup_cannot_be_frozen_or_killed_through_its_record) {
  const SpareCgroup roots("roots", "root");
  Process bystander({{kProbe, "idle"}, "bob", [&] { write_file(roots.path() + "/cgroup.procs", "0"); }});
  bystander.wait_for_output("ready\n");
  const Helper helper;
  const op::Launch request = launch_into(roots.path());
  EXPECT_NE(helper.start(request), kAccepted);
  for (const Operation& operation : {Operation(op::Freeze{request.id}),
                                     {op::Kill{request.id}},
                                     {op::Signal{request.id, bystander.pid(), SIGKILL}}}) {
    EXPECT_NE(helper.ask(operation), kAccepted);
  }
  EXPECT_EQ(helper.ask(op::Release{request.id}), kAccepted);
  EXPECT_EQ(read_file(roots.path() + "/cgroup.freeze"), "0\n");
  bystander.signal(SIGTERM);
  expect_exit(bystander.finish(), 128 + SIGTERM);
}

TEST(helper, signals_no_process_outside_the_container) {
  start_probe("job", {"trap"}, {"--isolation", "hadoop"});
  start_probe("other", {"trap"}, {"--isolation", "hadoop"});
  const auto pid_of = [](const char* id, const char* key) {
    return static_cast<int32_t>(status_of(id)[key].number());
  };
  const Helper helper;
  for (const int32_t pid : {pid_of("other", "pid"), pid_of("job", "monitor_pid"), -pid_of("other", "pid")}) {
    EXPECT_NE(helper.ask(op::Signal{id_of("job"), pid, SIGUSR1}), kAccepted);
  }
  for (const char* id : {"job", "other"}) {
    EXPECT_EQ(helper.ask(op::Signal{id_of(id), pid_of(id, "pid"), SIGTERM}), kAccepted);
    EXPECT_EQ(exit_status_of(id), 7);
    EXPECT_EQ(stdout_of(id), "ready\ncaught 15\n");
  }
}

HOST_TEST(helper, signals_only_what_the_containers_user_could) {
  const Helper helper;
  EXPECT(is_alive(helper.start_ready(launch_as("alice", Isolation::kHadoop))));
  for (const char* user : {"bob", "root"}) {
    const Process stranger({{kProbe, "idle"}, user, [] {
                              must(setsid(), "setsid");
                              write_file(cgroup_of("direct") + "/cgroup.procs", "0");
                            }});
    stranger.wait_for_output("ready\n");
    EXPECT_CONTAINS(helper.ask(op::Signal{id_of("direct"), stranger.pid(), SIGKILL}), "not permitted");
    EXPECT_CONTAINS(helper.ask(op::SignalDocker{id_of("direct"), stranger.pid(), SIGKILL}),
                    "root does not signal it");
  }
  helper.end();
}

HOST_TEST(helper, a_launch_takes_nothing_that_its_level_does_not_have) {
  const Helper helper;
  for (const Isolation level : {Isolation::kDocker, Isolation::kMovable})
    EXPECT_CONTAINS(helper.start(launch_as("alice", level)), "a launch of its own");
  EXPECT_CONTAINS(helper.start(op::LaunchMovable{launch_as("alice")}), "a launch of its own");
  EXPECT_CONTAINS(helper.start(op::LaunchService{launch_as("alice", Isolation::kMovable)}),
                  "cannot be movable");
  op::Launch request = launch_as("alice", Isolation::kHadoop);
  request.binds = {{scratch(""), "/mounted", 0}};
  EXPECT_CONTAINS(helper.start(request), "takes no binds");
}

TEST(helper, a_live_containers_record_can_be_neither_replaced_nor_released) {
  start_probe("job", {"trap"});
  const Helper helper;
  op::Launch request = launch_as("bob");
  request.id = id_of("job");
  EXPECT_CONTAINS(helper.start(request), "already exists");
  EXPECT_NE(helper.ask(op::Release{request.id}), kAccepted);
  expect_ok(cli({"kill", "job"}));
  EXPECT_EQ(exit_status_of("job"), 7);
}

TEST(helper, a_job_inherits_limits_only_from_the_service_accounts_processes) {
  const Process services({{kProbe, "idle"}, kServiceUser});
  services.wait_for_output("ready\n");
  const Helper helper;
  op::Launch request = launch_as("alice");
  request.inherit_from = services.pid();
  EXPECT_EQ(helper.launch(request), kAccepted);
  request.inherit_from = getpid();
  EXPECT_CONTAINS(helper.launch(request), "service account");
}

HOST_TEST(helper, unmounts_only_a_fuse_mount_of_the_users_own) {
  use_private_mounts();
  make_directory(scratch("disk"));
  expect_ok(run({{"mount", "-t", "tmpfs", "-o", text("uid=", uid_of("alice")), "none", scratch("disk")}}));
  mount_dead_fuse(scratch("bobs"), "bob");
  mount_dead_fuse(scratch("roots"), "root");
  mount_dead_fuse(scratch("alices"), "alice");
  const Helper helper;
  for (const char* name : {"disk", "bobs", "roots"})
    EXPECT_CONTAINS(helper.ask(op::Unmount{"alice", scratch(name)}), "not a FUSE mount of 'alice'");
  EXPECT_NE(helper.ask(op::Unmount{"root", scratch("roots")}), kAccepted);
  EXPECT_EQ(helper.ask(op::Unmount{"alice", scratch("alices")}), kAccepted);
  EXPECT_LACKS(read_file("/proc/self/mounts"), scratch("alices"));
}

TEST(helper, binds_only_what_the_user_can_reach_and_only_inside_the_container) {
  make_directory(scratch("locked"), "root", 0700);
  make_directory(scratch("locked/open"), "root", 0777);
  const Helper helper;
  op::Launch request = launch_as("alice", Isolation::kMovable);
  const Bind usable = {scratch(""), "/mounted", 0};
  request.binds = {usable};
  EXPECT_EQ(helper.launch(request), kAccepted);
  for (const Bind& bind : {Bind{scratch("locked/open"), "/other", 0}, Bind{scratch("locked"), "/other", 0},
                           Bind{"/proc", "/other", 0}, Bind{scratch(""), "/mounted/locked/made", 0},
                           Bind{scratch(""), "/../made", 0}}) {
    const Note note(bind.source + " at " + bind.target);
    request.binds = {usable, bind};
    EXPECT_CONTAINS(helper.launch(request), "bind");
  }
  EXPECT(!exists(scratch("locked/made")) && !exists(scratch("made")));
  request.binds = {usable, {scratch(""), "/mounted/made", 0}};
  EXPECT_EQ(helper.launch(request), kAccepted);
  EXPECT_EQ(stat_of(scratch("made")).st_uid, uid_of("alice"));
}

}  // namespace
}  // namespace bobbin::test::direct
