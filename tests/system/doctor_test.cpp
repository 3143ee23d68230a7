// `bobbin doctor`: its canaries, and that the command which it prints for a fault mends that fault.
#include "tests/system/harness/doctor.h"

#include <array>
#include <csignal>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

// A name that would run a command, end a quotation or drive a terminal, if it were not kept as text.
std::string odd_directory() { return scratch("it's `false` $(false); \033[31m x"); }

void remount(const std::string& directory, const std::string& option) {
  expect_ok(run({{"mount", "--bind", directory, directory}}));
  expect_ok(run({{"mount", "-o", "remount,bind," + option, directory}}));
}

void give_the_state_a_small_disk() {
  as_root("mount -t tmpfs -o size=20m,mode=755 none $STATE; bobbin setup");
}

void fill_the_disk_with_the_cache() {
  give_the_state_a_small_disk();
  as_root("head -c 16M /dev/urandom >" + scratch("large"));
  expect_ok(run_job({"true"}, {"--resource", "large=" + scratch("large")}));
  as_root("cat /dev/zero >$STATE/rest || true");
}

void make_a_database() {
  start("job", {"true"});
  for (const char* verb : {"wait", "rm"}) expect_ok(cli({verb, "job"}));
  stop_daemon();
  // Whatever is still in the log is copied into the database by the last connection to close.
  expect_ok(run({{"python3", "-c",
                  "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.execute('VACUUM'); d.close()",
                  state_path("daemon/state.db")},
                 kServiceUser}));
}

void overwrite_the_database(int page) {
  make_a_database();
  as_root("yes | dd of=$STATE/daemon/state.db bs=4096 count=1 iflag=fullblock conv=notrunc seek=" +
          std::to_string(page));
}

void write_site(const std::string& local_dirs) {
  std::string site;
  for (const auto& [name, value] :
       {std::pair<std::string, std::string>{"local-dirs", local_dirs},
        {"log-dirs", log_root()},
        {"linux-container-executor.path", std::string(kPrefix) + "/bin/container-executor"}})
    site += "<property><name>yarn.nodemanager." + name + "</name><value>" + value + "</value></property>\n";
  write_yarn_site(site);
}

void write_to_parent_cgroup(const std::string& controller, const std::string& file,
                            const std::string& value) {
  daemon_pid();
  write_file(YarnHierarchy::mount_with(controller) + "/" + cgroup_parent() + "/" + file, value);
}

constexpr auto kBreakages = std::to_array<Breakage>({
    {"doctor_mends.a_helper_that_is_not_setuid", "(setuid root)", [] { as_root("chmod 750 $HELPER"); }},
    {"doctor_mends.a_helper_of_the_wrong_group", "bobbin-helper has owner 0:0",
     [] { as_root("chgrp 0 $HELPER; chmod 4750 $HELPER"); }},
    {"doctor_mends.a_work_directory_of_the_wrong_owner", "/work has owner",
     [] { as_root("chown alice $STATE/work"); }},
    {"doctor_mends.records_that_anyone_may_write", "and mode 777, not 0:0 and 700",
     [] { as_root("chmod 777 $STATE/helper"); }},
    {"doctor_mends.a_configuration_of_the_wrong_owner", ".cfg belongs to uid",
     [] { as_root("chown alice $CONFIG"); }},
    {"doctor_mends.a_directory_that_anyone_may_write", "/libexec is writable by others",
     [] { as_root("chmod 777 ${HELPER%/*/*}"); }},
    {"doctor_mends.a_directory_that_users_cannot_pass", "cannot pass through",
     [] { as_root("chmod 700 ${STATE%/*}"); }},
    {"doctor_mends.a_missing_directory", "/run: No such file", [] { as_root("rm -r $STATE/run"); }},
    {"doctor_mends.a_nosuid_mount", "mounted nosuid",
     [] { remount(std::string(kPrefix) + "/libexec", "nosuid"); }},
    {"doctor_mends.a_noexec_mount", "mounted noexec", [] { remount(state_path("work"), "noexec"); }},
    {"doctor_mends.a_read_only_disk", "mounted ro",
     [] {
       give_the_state_a_small_disk();
       as_root("mount -o remount,ro $STATE");
     }},
    {"doctor_mends.a_disk_that_the_cache_has_filled", "is full", fill_the_disk_with_the_cache},
    {"doctor_mends.a_full_tmpfs", "is full",
     [] {
       give_the_state_a_small_disk();
       as_root("cat /dev/zero >$STATE/rest || true");
     }},
    {"doctor_mends.a_database_with_a_damaged_header", "file is not a database",
     [] { overwrite_the_database(0); }},
    {"doctor_mends.a_database_with_a_damaged_table", "state.db is damaged",
     [] { overwrite_the_database(3); }},
    {"doctor_mends.a_database_that_root_put_back", "state.db belongs to uid 0",
     [] {
       make_a_database();
       as_root("chown 0:0 $STATE/daemon/state.db");
     }},
    {"doctor_mends.a_whole_backup_that_root_put_back", "belongs to uid 0",
     [] {
       make_a_database();
       as_root("mkdir -p $STATE/daemon/services/x; chown -R 0:0 $STATE/daemon/*");
     }},
    {"doctor_mends.a_read_only_database", "state.db has mode 400",
     [] {
       make_a_database();
       as_root("chmod 400 $STATE/daemon/state.db");
     }},
    {"doctor_mends.an_audit_trail_of_the_wrong_owner", "/audit belongs to uid",
     [] {
       make_a_database();
       as_root("chown -R bobbin $STATE/audit");
     }},
    {"doctor_mends.a_closed_directory_above_the_configuration", "cannot pass through",
     [] { as_root("chmod 700 ${CONFIG%/*/*}"); }},
    {"doctor_mends.a_daemon_whose_sockets_were_deleted", "but has no socket",
     [] { as_root("bobbin daemon start; rm $STATE/run/*.sock"); }},
    {"doctor_mends.a_managers_socket_of_the_wrong_owner", "manager.sock: Permission denied",
     [] { as_root("bobbin daemon start; chown root $STATE/run/manager.sock"); }},
    {"doctor_mends.an_audit_trail_that_others_may_enter", "others than root may enter",
     [] {
       make_a_database();
       as_root("chmod 755 $STATE/audit");
     }},
    {"doctor_mends.a_daemon_whose_files_were_deleted", "have been deleted",
     [] { as_root("bobbin daemon start; rm -r $STATE/daemon/*"); }},
    {"doctor_mends.a_setting_that_is_no_number", "kill.grace.ms is 'soon'",
     [] { configure_bobbin("Kill.Grace.Ms = soon"); }},
    {"doctor_mends.a_missing_group", "which does not exist",
     [] { configure("yarn.nodemanager.linux-container-executor.group=lost"); }},
    {"doctor_mends.a_service_account_outside_its_group", "is not in the group bob",
     [] { configure("yarn.nodemanager.linux-container-executor.group=bob"); }},
    {"doctor_mends.a_missing_cache_account", "the cache account",
     [] { as_root("sed -i /^bobbin-cache:/d /etc/passwd /etc/shadow"); }},
    {"doctor_mends.a_frozen_cgroup", "is frozen", [] { write_to_parent_cgroup("", "cgroup.freeze", "1"); }},
    {"doctor_mends.a_cgroup_out_of_pids", "at its pids.max",
     [] { write_to_parent_cgroup("pids", "pids.max", "1"); }},
    {"doctor_mends.a_local_directory_of_the_wrong_owner", "not to the service account",
     [] {
       const std::string directory = scratch("it's `false`; \033[31m x");
       make_directory(directory, "alice");
       write_site(directory);
     }},
    {"doctor_mends.an_oddly_named_noexec_mount", "mounted noexec",
     [] {
       make_directory(odd_directory(), kServiceUser);
       const std::string link = scratch("disk");
       expect_ok(run({{"ln", "-s", odd_directory(), link}}));
       remount(odd_directory(), "noexec");
       write_site(link);
     }},
    {"doctor_mends.a_hung_daemon", "no answer within 5 s",
     [] { kill(static_cast<pid_t>(daemon_pid()), SIGSTOP); }, Where::kSoakOnly},
    {"doctor_mends.a_hung_helper", "no answer within 20 s",
     [] { kill(static_cast<pid_t>(helper_pid()), SIGSTOP); }, Where::kSoakOnly},
});

[[maybe_unused]] const bool kAdded = add_breakages<kBreakages>();

std::string canaries_in(const std::vector<Finding>& findings) {
  std::string checks;
  for (const Finding& each : findings) {
    if (contains(each.message, "canary") && !each.skipped && each.check != "reclaim")
      checks += each.check + " ";
  }
  return checks;
}

TEST(doctor, proves_a_sound_node_with_canaries_and_leaves_nothing) {
  for (const char* caller : {"root", kServiceUser}) {
    const auto findings = examine(0, {}, caller);
    EXPECT_EQ(canaries_in(findings), "launch limits freeze ");
    EXPECT_EQ(finding_with(findings, "ran as").message, "a canary ran as nobody, with standard isolation");
    EXPECT(finding_with(findings, "they are off").skipped);
    EXPECT_EQ(listed_ids(), Words{});
  }
}

HOST_TEST(doctor, runs_no_canary_when_it_is_quick_or_its_caller_may_not) {
  daemon_pid();
  const auto launches = [] { return as_root("cat $STATE/audit/* | wc -l"); };
  const std::string before = launches();
  EXPECT_EQ(canaries_in(examine(0, {"--quick"})), "");
  EXPECT(finding_with(examine(0, {}, "alice"), "only root and the service account").skipped);
  expect_ok(run(executor({"--checksetup"})));
  EXPECT_EQ(launches(), before);
  expect_refusal(run(doctor({"--quick", "--peer", "127.0.0.1:1"})), {"--quick"});
  expect_refusal(run(doctor({"--peer", "nowhere"})), {"HOST:PORT"});
}

HOST_TEST(doctor, runs_canaries_only_as_a_permitted_user) {
  finding_with(examine(0, {"--user", "bob"}), "a canary ran as bob");
  EXPECT_EQ(finding_with(examine(1, {"--user", "root"}), "never acts as root").check, "launch");
  configure("banned.users=nobody");
  EXPECT(finding_with(examine(0), "name a user with --user").skipped);
  EXPECT_CONTAINS(expect_ok(run({{"env", "SUDO_USER=alice", "bobbin", "doctor"}})), "a canary ran as alice");
}

HOST_TEST(doctor, reports_a_full_node_and_preempts_no_one) {
  configure_bobbin("capacity.cpus=1");
  submit("job", opportunistic("1"));
  const Process events({{"bobbin", "events"}});
  const auto findings = examine(0);
  EXPECT(finding_with(findings, "the node is full").skipped);
  EXPECT_EQ(canaries_in(findings), "launch freeze ");
  EXPECT_EQ(states(), "job:RUNNING");
  EXPECT_LACKS(events.out(), "job");
}

HOST_TEST(doctor, does_not_hang_with_the_daemon) {
  const auto daemon = static_cast<pid_t>(daemon_pid());
  kill(daemon, SIGSTOP);
  const Outcome report = run({{"script", "-qec", "bobbin doctor", "/dev/null"}});
  kill(daemon, SIGCONT);
  for (const char* part : {"daemon: it is called, 2 s", "no answer within 5 s", "bobbin daemon stop"})
    EXPECT_CONTAINS(expect_exit(report, 1), part);
}

// The helper is held up, so that the doctor is killed with a canary on its way.
HOST_TEST(doctor, leaves_nothing_when_it_is_killed) {
  const auto helper = static_cast<pid_t>(helper_pid());
  kill(helper, SIGSTOP);
  Process killed(doctor());
  EVENTUALLY(!listed_ids().empty());
  killed.signal(SIGKILL);
  killed.finish();
  kill(helper, SIGCONT);
  EVENTUALLY_EQ(listed_ids(), Words{});
}

HOST_TEST(doctor, leaves_nothing_when_it_is_killed_at_any_moment) {
  write_site(local_dir());
  daemon_pid();
  for (int ms = 10; ms < 160; ms += 10)
    run({Words{"timeout", "-s", "KILL", std::to_string(ms / 1000.0)} + doctor().arguments});
  EVENTUALLY_EQ(listed_ids() + list_directory(log_root()), Words{});
  EVENTUALLY_EQ(list_directory(local_dir()), Words{"filecache", "nmPrivate", "usercache"});
}

HOST_TEST(doctor, launches_as_the_nodemanager_would_on_each_disk) {
  write_site(local_dir(1) + "," + local_dir(2));
  EXPECT_EQ(canaries_in(examine(0)), "launch limits freeze yarn ");
  EXPECT_EQ(list_directory(local_dir(2) + "/usercache") + list_directory(log_root()) + listed_ids(), Words{});
  const ChangedMode closed(local_dir(2), kServiceUser, 0700);
  EXPECT_EQ(finding_with(examine(1), "in " + local_dir(2)).status, "fail");
}

HOST_TEST(doctor, sets_a_damaged_database_aside_and_its_jobs_finish) {
  const Gate gate;
  for (const char* id : {"paused", "running"})
    start(id, {"sh", "-c", "flock -s " + gate.path() + " echo done"}, {"--opportunistic"});
  expect_ok(cli({"pause", "paused"}));
  stop_daemon();
  as_root("cd $STATE/daemon; cp -a . " + scratch("sound") +
          "; rm -f state.db-*; echo 'what is left of it, and long enough' >state.db");
  mend("the 2 that are running or paused");
  finding_with(examine(0), "paused is running, but the daemon's database does not have it");
  gate.open();
  EVENTUALLY_EQ(stdout_of("paused") + stdout_of("running"), "done\ndone\n");
  EXPECT_CONTAINS(as_root("cat $STATE/daemon.damaged-*/state.db"), "what is left");
  expect_refusal(run_job({"true"}, {"--id", "running"}), {"work/running is left from an earlier container"});
  EXPECT_EQ(stdout_of("running"), "done\n");
  // With a backup of the database, even their ends are known.
  stop_daemon();
  as_root("rm -r $STATE/daemon; mv $STATE/daemon.damaged-* $STATE/daemon; cp -a " + scratch("sound") +
          "/state.db* $STATE/daemon");
  EXPECT_EQ(exit_status_of("running"), 0);
}

HOST_TEST(doctor, takes_no_command_from_a_files_text) {
  configure("min.user.id=run `touch /tmp/x`");
  EXPECT_EQ(finding_with(examine(1), "min.user.id").fix, "${EDITOR:-vi} +1 " + std::string(kConfig));
}

HOST_TEST(doctor, gives_the_service_account_no_directory_that_is_not_a_nodemanagers) {
  write_site("/etc");
  EXPECT_EQ(finding_with(examine(1), "/etc belongs to uid 0").fix, "");
}

HOST_TEST(doctor, takes_no_directory_from_a_site_file_that_another_may_write) {
  make_directory(scratch("disk"), "alice");
  write_site(scratch("disk"));
  EXPECT_EQ(finding_with(examine(1), "not to the service account").fix, "chown -h bobbin " + scratch("disk"));
  as_root("chown bobbin " + scratch("yarn-site.xml"));
  EXPECT_EQ(finding_with(examine(1), "not only root may change that file").fix, "");
}

HOST_TEST(doctor, hands_over_no_directory_that_a_link_or_another_account_has_chosen) {
  as_root("cd " + scratch("") +
          "; mkdir empty; ln -s empty link; mkdir -p bobbins/disk; chown bobbin bobbins");
  for (const char* name : {"link", "link/", "bobbins/disk"}) {
    write_site(scratch(name));
    EXPECT_EQ(finding_with(examine(1), "not to the service account").fix, "");
  }
}

HOST_TEST(doctor, has_a_program_that_another_could_alter_installed_again) {
  for (const char* name : {"/bin/bobbind", "/bin/container-executor", "/libexec/bobbin/bobbin-hook"}) {
    const ChangedMode alices(std::string(kPrefix) + name, "alice", 0755);
    EXPECT(finding_with(examine(1), "may have been altered").fix.starts_with("make install"));
  }
}

HOST_TEST(doctor, has_a_program_that_was_cut_short_installed_again) {
  stop_daemon();
  use_private_mounts();
  const std::string init = std::string(kPrefix) + "/libexec/bobbin/bobbin-init";
  for (const size_t bytes : {0, 50'000}) {
    const std::string part = scratch(std::to_string(bytes));
    write_file(part, read_file(std::string(kPrefix) + "/bin/bobbin").substr(0, bytes), 0755);
    expect_ok(run({{"mount", "--bind", part, init}}));
    EXPECT(finding_with(examine(1), "bobbin-init is not a whole program").fix.starts_with("make install"));
  }
}

HOST_TEST(doctor, uses_colour_only_on_a_terminal_that_wants_it) {
  const auto on_terminal = [](const std::string& variable) {
    return expect_ok(run({{"env", variable, "script", "-qec", "bobbin doctor --quick", "/dev/null"}}));
  };
  EXPECT_CONTAINS(on_terminal("TERM=xterm"), "\033[32m");
  EXPECT_LACKS(on_terminal("NO_COLOR=1"), "\033[32m");
  const Outcome piped = run(doctor());
  EXPECT_LACKS(piped.out + piped.err, "\033");
}

// Each node's CRIU is missing here, which fails the report but not the calls.
HOST_TEST(doctor, shakes_hands_with_its_own_port_and_with_each_peer) {
  const Cluster cluster;
  const std::string peer = address_of(Node::kB);
  const auto findings = examine(1, {"--peer", peer, "--peer", "127.0.0.1:1"});
  EXPECT_EQ(finding_with(findings, "this node answers on 127.0.0.1:7470").status, "ok");
  EXPECT_EQ(finding_with(findings, peer + " answers as a node of this cluster").status, "ok");
  EXPECT_EQ(finding_with(findings, "127.0.0.1:1: Connection refused").status, "fail");
  as_root("rm ${CONFIG%/*}/bobbin/*; bobbin setup");
  EXPECT_EQ(finding_with(examine(1, {"--peer", peer}), "its certificate is refused").status, "fail");
}

}  // namespace
}  // namespace bobbin::test
