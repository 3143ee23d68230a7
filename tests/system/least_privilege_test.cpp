// The helper's capabilities, and root's say in how containers are confined.
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "tests/system/harness/direct_helper.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test::direct {
namespace {

constexpr uint64_t bits(std::initializer_list<int> capabilities) {
  uint64_t set = 0;
  for (const int each : capabilities) set |= uint64_t{1} << each;
  return set;
}

constexpr uint64_t kCore =
    bits({CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_SETGID, CAP_SETUID, CAP_SETPCAP,
          CAP_SYS_ADMIN, CAP_SYS_NICE, CAP_SYS_RESOURCE, CAP_SYS_CHROOT, CAP_SYS_PTRACE});

uint64_t set_of(long pid, const std::string& name) {
  return std::stoull(proc_status(pid, name), nullptr, 16);
}
uint64_t as_far_as_the_host_allows(uint64_t set) { return set & set_of(getpid(), "CapBnd"); }

long newest_child(long pid) {
  const auto children = [&] { return split(read_file(proc(pid, text("task/", pid, "/children"))), ' '); };
  EVENTUALLY(!children().empty());
  return std::stol(children().back());
}

// Unlike configure(), it leaves whatever is running alone.
void add_to_config(const std::string& lines) { append_file(kConfig, "\n" + lines + "\n"); }

TEST(least_privilege, the_helper_keeps_only_what_its_own_operations_need) {
  const std::string plain = read_file(kConfig);

  for (const char* lines : {"", "[bobbin]\ncheckpoint.enabled=true", "[docker]\nmodule.enabled=true",
                            "[fpga]\nmodule.enabled=true"}) {
    const Note note(lines);
    replace_config(plain + "\n" + lines + "\n");
    const Helper helper;
    EXPECT_EQ(set_of(helper.pid(), "CapPrm"), as_far_as_the_host_allows(kCore));
    EXPECT_EQ(set_of(helper.pid(), "CapEff"), bits({CAP_DAC_OVERRIDE}));
    EXPECT_EQ(set_of(helper.pid(), "CapBnd"), set_of(getpid(), "CapBnd"));
  }
}

TEST(least_privilege, an_operation_has_only_its_own_capabilities) {
  const Helper helper;
  const pid_t job = helper.start_ready(launch_as("alice", Isolation::kHadoop));
  EXPECT_EQ(set_of(job, "CapBnd"), set_of(getpid(), "CapBnd"));
  const Descriptor record = test::open_path(state_path("helper/direct"), O_RDONLY);
  for (const auto& [waiting, own] : std::initializer_list<std::pair<Operation, uint64_t>>{
           {op::SetAllocation{id_of("direct")}, bits({CAP_DAC_OVERRIDE, CAP_SYS_PTRACE, CAP_SYS_RESOURCE})},
           {op::Reclaim{id_of("direct")}, bits({CAP_DAC_OVERRIDE})}}) {
    must(flock(record.get(), LOCK_EX), "flock");  // Both wait for it.
    const Fd reply = helper.post(encoded(waiting));
    EVENTUALLY_EQ(set_of(newest_child(helper.pid()), "CapPrm"), as_far_as_the_host_allows(own));
    must(flock(record.get(), LOCK_UN), "flock");
    EXPECT_EQ(read_answer(reply), kAccepted);
  }
  helper.end();
}

HOST_TEST(least_privilege, only_so_many_of_the_helpers_children_are_root_at_once) {
  const Helper helper;
  (void)helper.start_ready(launch_as("alice"));
  const Descriptor record = test::open_path(state_path("helper/direct"), O_RDONLY);
  must(flock(record.get(), LOCK_EX), "flock");  // Reclaim waits for it.
  const std::string waiting = encoded(op::Reclaim{id_of("direct")});
  for (int count = 0; count < kMaxRootChildren; ++count) (void)helper.post(waiting);
  const auto children = [&] {
    return split(read_file(proc(helper.pid(), text("task/", helper.pid(), "/children"))), ' ');
  };
  const auto is_waiting = [](const std::string& pid) {
    return contains(read_file(proc(std::stol(pid), "wchan")), "lock");
  };
  EVENTUALLY_EQ(std::ranges::count_if(children(), is_waiting), kMaxRootChildren);
  EXPECT_CONTAINS(helper.ask(op::CheckUser{"alice"}), "requests at once");
  EXPECT_EQ(helper.ask(op::Thaw{id_of("direct")}), kAccepted);
  must(flock(record.get(), LOCK_UN), "flock");
  EVENTUALLY_EQ(children().size(), 1);  // the monitor
  EXPECT_EQ(helper.ask(op::CheckUser{"alice"}), kAccepted);
  helper.end();
}

TEST(least_privilege, a_feature_that_is_enabled_later_works_from_its_first_request) {
  const Helper helper(kServiceUser, [] { must(setpriority(PRIO_PROCESS, 0, 7), "setpriority"); });
  const op::Docker list{DockerVerb::kListImages};
  EXPECT_CONTAINS(helper.ask(list), "feature disabled");
  EXPECT_EQ(set_of(helper.pid(), "CapPrm"), as_far_as_the_host_allows(kCore));
  add_to_config("[docker]\nmodule.enabled=true\ndocker.binary=/bin/true");
  EXPECT_EQ(helper.ask(list), kAccepted);
  EXPECT_EQ(set_of(helper.pid(), "CapPrm"), as_far_as_the_host_allows(kCore));
  EXPECT_EQ(helper.output_of(launch_as("alice"), "nice"), "7\n");
}

TEST(least_privilege, a_module_that_is_enabled_later_needs_no_new_helper) {
  start("running", {"sleep", "1000"}, {"--opportunistic"});
  const long helper = helper_pid();
  add_to_config("[gpu]\nmodule.enabled=true");
  const Outcome denied = run(executor({"--module-gpu", "--container_id", yarn_id(), "--excluded_gpus", "1"}));
  EXPECT_CONTAINS(denied.err, "lacks yarn-hierarchy");
  EXPECT_EQ(set_of(helper, "CapPrm"), as_far_as_the_host_allows(kCore));
  expect_ok(cli({"pause", "running"}));
  EXPECT_EQ(helper_pid(), helper);
}

TEST(least_privilege, dockers_client_gains_nothing_and_ends_with_the_operation) {
  const std::string client = std::string(kPrefix) + "/stand-in-client";
  write_file(client, "#!/bin/sh\nexec sleep 1000\n", 0755);
  add_to_config("[docker]\nmodule.enabled=true\ndocker.binary=" + client);
  const Helper helper;
  const Fd reply = helper.post(encoded(op::Docker{DockerVerb::kListImages}));
  const long operation = newest_child(helper.pid());
  const long sleeper = newest_child(operation);
  EVENTUALLY_EQ(proc_status(sleeper, "Name"), "sleep");
  must(unlink(client.c_str()), "unlink");
  EXPECT_EQ(set_of(sleeper, "CapPrm"), bits({CAP_DAC_OVERRIDE, CAP_SETPCAP}));
  kill_and_wait(operation);
  EVENTUALLY(!is_alive(sleeper));
}

TEST(least_privilege, the_helper_still_sees_processes_that_proc_hides) {
  use_private_mounts();
  must(mount("proc", "/proc", "proc", 0, "hidepid=2,gid=4242"), "mount");
  const Helper helper;
  const Process caller({{"sh", "-c", "echo ready; exec sleep 1000"}, kServiceUser});
  caller.wait_for_output("ready");
  op::Launch request = launch_as("alice");
  request.inherit_from = caller.pid();
  EXPECT_EQ(helper.launch(request), kAccepted);
}

TEST(least_privilege, the_caller_cannot_choose_where_root_runs_out_of_stack_or_descriptors) {
  auto under = [](int resource, rlimit limit) {
    return [=] {
      must(setrlimit(resource, &limit), "setrlimit");
      must(prctl(PR_CAPBSET_DROP, CAP_SYS_RESOURCE), "drop CAP_SYS_RESOURCE");
    };
  };
  EXPECT_CONTAINS(Helper(kServiceUser, under(RLIMIT_NOFILE, {40, 40})).greeting(), "ulimit -n");
  EXPECT_CONTAINS(Helper(kServiceUser, under(RLIMIT_STACK, {256 << 10, 256 << 10})).greeting(), "ulimit -s");
  const Helper helper(kServiceUser, under(RLIMIT_STACK, {256 << 10, 8 << 20}));
  EXPECT_CONTAINS(read_file(proc(helper.pid(), "limits")), "Max stack size            8388608 ");
  EXPECT_EQ(helper.output_of(launch_as("alice"), "ulimit -s"), "256\n");
}

TEST(least_privilege, root_takes_calls_out_of_the_filter_and_adds_others) {
  const Words probe = {kProbe, "syscalls"};
  EXPECT_EQ(expect_ok(run_job(probe)), "setns refused\nunshare refused\n");
  add_to_config("[bobbin]\nseccomp.allow=setns\nseccomp.deny=uname, mount, clone3, unshare");
  EXPECT_EQ(expect_ok(run_job(probe)), "setns reached\nunshare refused\n");
  for (const char* level : {"standard", "movable"})
    EXPECT_CONTAINS(run_job({"uname"}, {"--isolation", level}).err, "Operation not permitted");
  expect_ok(run_job({"uname"}, {"--isolation", "hadoop"}));
}

TEST(least_privilege, a_call_that_is_refused_for_some_arguments_can_be_denied_whole) {
  expect_ok(run_job({"unshare", "true"}));
  add_to_config("[bobbin]\nseccomp.deny=unshare");
  EXPECT_CONTAINS(run_job({"unshare", "true"}).err, "Operation not permitted");
}

TEST(least_privilege, a_mistake_in_these_settings_is_named_and_launches_nothing) {
  const std::string plain = read_file(kConfig);
  const Helper helper;
  for (const auto& [lines, mention] : std::initializer_list<std::pair<const char*, const char*>>{
           {"seccomp.deny=ptrace, ptarce", "none called 'ptarce'"},
           {"seccomp.allow=muont", "none called 'muont'"},
           {"seccomp.allow=bpf\nseccomp.deny=bpf", "bpf, which is in seccomp.allow"},
           {"isolation.minimum=strict", "one of hadoop, standard, movable, docker"}}) {
    write_file(kConfig, text(plain, "[bobbin]\n", lines, "\n"));
    EXPECT_CONTAINS(helper.launch(launch_as("alice")), mention);
    EXPECT_CONTAINS(Helper().greeting(), mention);
  }
}

TEST(least_privilege, no_kind_of_launch_gets_less_than_the_least_isolation) {
  const Helper helper;
  const op::Launch lax = launch_as("alice", Isolation::kHadoop);
  add_to_config(
      "[docker]\nmodule.enabled=true\n[bobbin]\ncheckpoint.enabled=true\nisolation.minimum=standard");
  for (const Operation& launch :
       {Operation(lax), Operation(op::LaunchService{lax}), Operation(op::LaunchMovable{lax}),
        Operation(op::Restore{lax}), Operation(op::LaunchDocker{lax, {.host_pid = true}}),
        Operation(op::LaunchDocker{lax, {.privileged = true}}),
        Operation(op::LaunchDocker{lax, {.service_mode = true}})})
    EXPECT_CONTAINS(helper.start(launch), "isolation.minimum");
  EXPECT(!exists(state_path("helper/direct")));
  EXPECT_LACKS(helper.start(op::LaunchDocker{lax}), "isolation.minimum");
  EXPECT_EQ(helper.launch(launch_as("alice")), kAccepted);
  configure_bobbin("isolation.minimum=movable");
  EXPECT_CONTAINS(helper.launch(launch_as("alice")), "use --isolation movable");
  configure_bobbin("isolation.minimum=docker");
  EXPECT_CONTAINS(helper.start(op::Restore{launch_as("alice", Isolation::kMovable)}),
                  "give the job an image");
}

TEST(least_privilege, a_nodemanager_whose_launch_is_refused_is_told_what_to_set) {
  configure_bobbin("isolation.minimum=standard");
  const Outcome refused = run(YarnContainer("true").launch());
  EXPECT_NE(refused.status, 0);
  EXPECT_CONTAINS(refused.out + refused.err, "set yarn.isolation=standard");
  configure_bobbin("yarn.isolation=standard");
  expect_ok(run(YarnContainer("grep -q 'Seccomp:.2' /proc/self/status", 2).launch()));
}

TEST(least_privilege, a_nodemanagers_localizer_gets_the_least_isolation) {
  configure_bobbin("isolation.minimum=standard");
  expect_ok(run(localizer({"/bin/grep", "-q", "Seccomp:.2", "/proc/self/status"})));
}

TEST(least_privilege, doctor_names_a_setting_that_has_not_the_effect_that_was_meant) {
  EXPECT_CONTAINS(expect_ok(cli({"doctor"})), "the least isolation is hadoop");
  configure_bobbin("isolation.minimum=standard\nseccomp.deny=nosuch\naudit.syslog=" + scratch("none"));
  const std::string report = expect_exit(cli({"doctor"}), 1);
  for (const char* part : {"so YARN's containers are refused", "which is no system call",
                           "does not reach YARN's", "so syslog gets nothing"})
    EXPECT_CONTAINS(report, part);
}

}  // namespace
}  // namespace bobbin::test::direct
