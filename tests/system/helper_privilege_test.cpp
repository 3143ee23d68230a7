// What the helper keeps of its caller's, and what it passes on to the programs that it starts.
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <linux/securebits.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "tests/system/harness/direct_helper.h"

namespace bobbin::test::direct {
namespace {

constexpr const char* kNone = "0000000000000000";
constexpr const char* kShowSelf = "cat /proc/self/status /proc/self/limits /proc/keys";

void set_soft_limit(int resource, rlim_t soft) {
  rlimit limit = {};
  must(getrlimit(resource, &limit), "getrlimit");
  limit.rlim_cur = std::min(soft, limit.rlim_max);
  must(setrlimit(resource, &limit), "setrlimit");
}

void lower_open_files() { set_soft_limit(RLIMIT_NOFILE, 123); }

std::string soft_limit(const std::string& limits, const std::string& name) {
  return split(limits.substr(limits.find(name) + name.size()), ' ').at(0);
}

void inherit_a_capability() {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets = {};
  must(syscall(SYS_capget, &header, sets.data()), "capget");
  sets[0].inheritable = 1U << CAP_CHOWN;
  must(syscall(SYS_capset, &header, sets.data()), "capset");
}

// For this test alone, the worker and the localizer are a shell, whose script is the task.
void use_shells_as_workers() {
  use_private_mounts();
  write_file(scratch("shell"), read_file("/bin/sh"), 0755);
  for (const char* name : {"worker", "localizer"})
    must(mount(scratch("shell").c_str(), program_path(name).c_str(), nullptr, MS_BIND, nullptr), "mount");
}

// What the script printed, or else the refusal.
std::string work(const Helper& helper, const Operation& operation, const std::string& script = kShowSelf) {
  write_file(scratch("task"), script);
  const Descriptor task = open_path(scratch("task"), O_RDONLY);
  FdPair output = value_of(make_pipe());
  const int end = output.second.get();
  const std::string answer = helper.ask(operation, {task.get(), end, end, end});
  output.second.close();
  return answer == kAccepted ? value_of(read_all(output.first, 1 << 20)) : answer;
}

void expect_confined_as(const std::string& user, const std::string& shown) {
  EXPECT_EQ(field(shown, "Uid"), all_four(uid_of(user)));
  EXPECT_EQ(field(shown, "Gid"), all_four(gid_of(user)));
  EXPECT_EQ(field(shown, "NoNewPrivs"), "1");
  for (const char* set : {"CapInh", "CapPrm", "CapBnd"}) EXPECT_EQ(field(shown, set), kNone);
  EXPECT_EQ(soft_limit(shown, "Max open files"), "123");
}

TEST(helper, keeps_nothing_of_its_callers) {
  const Helper helper(kServiceUser, [] {
    const Descriptor file = open_path(scratch("callers-file"), O_WRONLY | O_CREAT);
    for (const int number : {STDERR_FILENO, 77}) must(dup2(file.get(), number), "dup2");
    must(chdir(scratch("").c_str()), "chdir");
    close(STDOUT_FILENO);
    (void)std::signal(SIGTERM, SIG_IGN);
    umask(0777);
    must(personality(UNAME26), "personality");
    lower_open_files();
    set_soft_limit(RLIMIT_CORE, 4096);
  });
  const pid_t pid = helper.pid();
  EXPECT_LACKS(run({{"ls", "-l", proc(pid, "fd"), proc(pid, "cwd")}}).out, "scratch");
  EXPECT_EQ(std::stoul(proc_status(pid, "SigIgn"), nullptr, 16) & (1UL << (SIGTERM - 1U)), 0);
  EXPECT_EQ(proc_status(pid, "Umask"), "0000");
  EXPECT_EQ(read_file(proc(pid, "personality")), "00000000\n");
  for (const char* ids : {"Uid", "Gid"}) EXPECT_EQ(proc_status(pid, ids), all_four(0));
  EXPECT_EQ(proc_status(pid, "Groups"), "");
  EXPECT_EQ(getsid(pid), pid);
  EXPECT_NE(soft_limit(read_file(proc(pid, "limits")), "Max open files"), "123");
  EXPECT_EQ(soft_limit(read_file(proc(pid, "limits")), "Max core file size"), "0");
  EXPECT_CONTAINS(read_file(proc(pid, "cgroup")), cgroup_parent() + "/monitors\n");
  EXPECT_EQ(helper.launch(launch_as("alice")), kAccepted);
}

// A write clears the setuid bit, unless it is root's.
HOST_TEST(helper, does_not_write_as_root_to_its_standard_error) {
  write_file(scratch("errors"), "", 04644);
  const auto redirect = [] {
    must(dup2(open_path(scratch("errors"), O_WRONLY).get(), STDERR_FILENO), "dup2");
  };
  expect_exit(run({{kHelper}, kServiceUser, redirect}), 1);
  EXPECT_CONTAINS(read_file(scratch("errors")), "bobbind");
  EXPECT_EQ(owner_and_mode(scratch("errors")), "0:0 644");
}

HOST_TEST(helper, a_worker_has_its_users_rights_and_the_callers_limits_and_no_more) {
  use_shells_as_workers();
  const Helper helper(kServiceUser, [] {
    lower_open_files();
    inherit_a_capability();
    must(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, cgroup_parent().c_str()), "make a keyring");
  });
  for (const Operation& operation : {Operation(op::StartWorker{"alice"}), {op::StartLocalizer{"alice"}}}) {
    const std::string shown = work(helper, operation);
    expect_confined_as("alice", shown);
    EXPECT_EQ(field(shown, "Groups"), text(gid_of("alice")));
    EXPECT_LACKS(shown, cgroup_parent());
  }
}

HOST_TEST(helper, the_cache_account_has_no_group_and_is_not_the_service_account) {
  use_shells_as_workers();
  append_file("/etc/group", "team:x:42000:bobbin-cache\n");
  const Helper helper(kServiceUser, lower_open_files);
  const std::string shown = work(helper, op::StartLocalizer{});
  expect_confined_as("bobbin-cache", shown);
  EXPECT_EQ(field(shown, "Groups"), "");
  configure_bobbin(text("cache.user=", kServiceUser));
  EXPECT_CONTAINS(work(helper, op::StartLocalizer{}), "must not be the service account");
}

HOST_TEST(helper, a_monitor_has_the_service_accounts_rights_and_no_more) {
  const Helper helper(kServiceUser, lower_open_files);
  EXPECT(is_alive(helper.start_ready(launch_as("alice"))));
  expect_confined_as(kServiceUser,
                     read_file(proc(monitor_pid(), "status")) + read_file(proc(monitor_pid(), "limits")));
  helper.end();
}

HOST_TEST(helper, notices_a_drop_of_privilege_that_had_no_effect) {
  use_shells_as_workers();
  for (const auto& faulty : {std::pair{SYS_setresuid, uid_of("alice")}, {SYS_setresgid, gid_of("alice")}}) {
    const Helper helper(kServiceUser, [&] { make_ineffective(faulty.first, faulty.second); });
    EXPECT_CONTAINS(work(helper, op::StartWorker{"alice"}, "echo ran"), "root could be regained");
  }
}

HOST_TEST(helper, notices_capabilities_that_outlast_a_borrowed_identity) {
  make_directory(scratch("services"), kServiceUser);
  const Helper helper(kServiceUser, [] { must(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "prctl"); });
  EXPECT_CONTAINS(helper.ask(op::MakeDirectories{"alice", {{scratch("services/new")}}}), "rights remain");
}

HOST_TEST(helper, sets_links_only_as_the_recorded_user_while_she_is_permitted) {
  use_shells_as_workers();
  add_user("carol", 42000);
  make_directory(scratch("above"));
  make_directory(scratch("above/work"), "carol");
  const Helper helper;
  op::Launch request = launch_as("carol");
  request.work_dir = scratch("above/work");
  EXPECT(is_alive(helper.start_ready(request)));
  const auto set_links = [&] { return work(helper, op::SetLinks{request.id}, "echo $(id -u) $(pwd)"); };
  EXPECT_EQ(set_links(), "42000 " + request.work_dir + "\n");
  must(chmod(scratch("above").c_str(), 0700), "chmod");
  EXPECT_CONTAINS(set_links(), "Permission denied");
  write_file("/etc/passwd", "carol:x:42001:42001::/:/bin/sh\n" + read_file("/etc/passwd"));
  EXPECT_CONTAINS(set_links(), "no longer has the uid");
  configure("banned.users=carol");
  EXPECT_CONTAINS(set_links(), "banned");
  helper.end();
}

HOST_TEST(helper, a_job_has_no_priority_or_limit_that_its_caller_lacks_even_when_promoted) {
  const Process caller({{kProbe, "idle"}, kServiceUser, [] {
                          lower_open_files();
                          must(setpriority(PRIO_PROCESS, 0, 19), "setpriority");
                          write_file("/proc/self/oom_score_adj", "900");
                        }});
  caller.wait_for_output("ready\n");
  const Helper helper;
  op::Launch request = launch_as("alice");
  request.inherit_from = caller.pid();
  const pid_t job = helper.start_ready(request);
  EXPECT_EQ(soft_limit(read_file(proc(job, "limits")), "Max open files"), "123");
  EXPECT_EQ(getpriority(PRIO_PROCESS, job), 19);
  EXPECT_EQ(read_file(proc(job, "oom_score_adj")), "900\n");
  for (const auto type : {ExecutionType::kOpportunistic, ExecutionType::kGuaranteed})
    EXPECT_EQ(helper.ask(op::SetAllocation{request.id, {}, type}), kAccepted);
  EXPECT_EQ(read_file(proc(job, "oom_score_adj")), "900\n");
  helper.end();
}

HOST_TEST(helper, starts_no_job_without_a_limit_that_the_kernel_refused) {
  op::Launch request = launch_as("alice");
  request.limits.pids = 2'000'000'000;
  EXPECT_CONTAINS(Helper().launch(request), "pids.max");
}

// Neither call is valid, so each fails in another way once it reaches the kernel.
HOST_TEST(helper, the_filter_hides_clone3_and_refuses_typing_into_a_terminal) {
  const std::string script = text("perl -le 'syscall(", SYS_clone3, ", 0, 0); print $! + 0; syscall(",
                                  SYS_ioctl, ", -1, ", TIOCSTI, ", 0); print $! + 0'");
  EXPECT_EQ(Helper().output_of(launch_as("alice"), script), text(ENOSYS, "\n", EPERM, "\n"));
}

HOST_TEST(helper, a_movable_job_has_the_system_read_only_and_no_setuid_program_or_device_in_a_bind) {
  op::Launch request = launch_as("alice", Isolation::kMovable);
  request.binds = {{scratch(""), "/mounted", 0}};
  const std::string options = Helper().output_of(request, "cut -d' ' -f5,6 /proc/self/mountinfo");
  EXPECT_CONTAINS(field(options, "/usr"), "ro,nosuid,nodev");
  EXPECT_CONTAINS(field(options, "/mounted"), "rw,nosuid,nodev");
}

HOST_TEST(helper, passes_on_a_ticket_cache_only_if_it_is_the_users_own) {
  const std::string tickets = text("/tmp/krb5cc_", uid_of("alice"));
  const Helper helper;
  write_file(tickets, "tickets\n");
  EXPECT_EQ(helper.output_of(launch_as("alice"), "cat " + tickets + " 2>/dev/null || echo none"), "none\n");
  must(chown(tickets.c_str(), uid_of("alice"), 0), "chown");
  EXPECT_EQ(helper.output_of(launch_as("alice"), "cat " + tickets), "tickets\n");
  must(unlink(tickets.c_str()), "unlink");
  EXPECT_EQ(stat_of(state_path("tmp/direct") + tickets.substr(4)).st_uid, uid_of("alice"));
}

HOST_TEST(helper, signals_every_process_of_a_container_only_as_its_user) {
  const Helper helper;
  const pid_t job = helper.start_ready(launch_as("alice", Isolation::kHadoop));
  const Process roots({{"sleep", "infinity"}});
  write_file(cgroup_of("direct") + "/cgroup.procs", text(roots.pid()));
  EXPECT_EQ(helper.ask(op::Signal{id_of("direct"), op::Signal::kEveryProcess, SIGSTOP}), kAccepted);
  EVENTUALLY(proc_status(job, "State").starts_with('T'));
  EXPECT(!proc_status(roots.pid(), "State").starts_with('T'));
  helper.end();
}

}  // namespace
}  // namespace bobbin::test::direct
