// What SELinux adds. That all else works under it is shown by the rest of the tier, which runs with it
// enforcing.
#include <fcntl.h>
#include <unistd.h>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/docker.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/selinux.h"

namespace bobbin::test {
namespace {

const Words kHadoop = {"--isolation", "hadoop"};

void need_selinux() {
  if (!under_selinux()) skip("start the VM with --selinux");
}

long pid_of(const std::string& id) { return status_of(id)["pid"].number(); }
std::string job_label(const std::string& id) { return label_of_process(pid_of(id)); }
std::string level_in(const std::string& label) { return label.substr(label.find(':')); }

void expect_denied(const Outcome& outcome) {
  EXPECT_NE(outcome.status, 0);
  EXPECT_CONTAINS(outcome.err, "Permission denied");
}

VM_TEST(selinux, each_part_has_a_domain_of_its_own_that_is_enforced) {
  need_selinux();
  start("job", {"sleep", "infinity"});
  EXPECT_EQ(label_of_process(daemon_pid()), "bobbind_t:s0");
  EXPECT_EQ(label_of_process(helper_pid()), "bobbin_helper_t:s0");
  EXPECT_EQ(label_of_process(status_of("job")["monitor_pid"].number()), "bobbin_monitor_t:s0");
  EXPECT(job_label("job").starts_with("bobbin_container_t:s0:c"));
  const std::string report = expect_ok(cli({"doctor"}));
  EXPECT_CONTAINS(report, "enforcing, with Bobbin's module");
  EXPECT_LACKS(report, "permissive");
}

// The kernel answers with the permissions that it grants, and last with a flag for a permissive domain.
Words decision(const std::string& domain, const std::string& type) {
  const Descriptor query = open_path("/sys/fs/selinux/access", O_RDWR);
  std::string bytes = "system_u:system_r:" + domain + ":s0 system_u:object_r:" + type + ":s0 " +
                      read_file("/sys/fs/selinux/class/file/index");
  must(write(query.get(), bytes.data(), bytes.size()), "ask the policy");
  bytes.resize(must(read(query.get(), bytes.data(), bytes.size()), "read its answer"));
  return split(bytes, ' ');
}

bool may(const std::string& domain, const std::string& permission, const std::string& type) {
  const int bit = std::stoi(read_file("/sys/fs/selinux/class/file/perms/" + permission)) - 1;
  return ((std::stoul(decision(domain, type).at(0), nullptr, 16) >> bit) & 1) != 0;
}

VM_TEST(selinux, no_domain_is_permissive_or_unconfined) {
  need_selinux();
  EXPECT(may("unconfined_t", "write", "shadow_t"));
  for (const std::string& domain :
       Words{"bobbind_t", "bobbin_helper_t", "bobbin_monitor_t", "bobbin_worker_t", "bobbin_mover_t",
             "bobbin_criu_t", "bobbin_docker_t", "bobbin_container_t", "bobbin_restored_t"}) {
    const Note note(domain);
    EXPECT_EQ(decision(domain, "etc_t").back(), "0");
    for (const char* type :
         {"etc_t", "bin_t", "shadow_t", "bobbin_helper_exec_t", "bobbin_key_t", "bobbin_audit_t"})
      EXPECT(!may(domain, "write", type));
    EXPECT(!may(domain, "read", "shadow_t"));
    EXPECT_EQ(may(domain, "read", "bobbin_key_t"), domain == "bobbin_helper_t");
    EXPECT_EQ(may(domain, "append", "bobbin_audit_t"), domain == "bobbin_helper_t");
  }
}

VM_TEST(selinux, two_jobs_of_one_user_cannot_reach_each_other_but_share_the_cache) {
  need_selinux();
  const std::string resource = "in=" + source_file("in", "cached\n");
  start("first", {"sh", "-c", "echo secret | tee own /tmp/own /dev/shm/own; exec sleep infinity"},
        kHadoop + Words{"--resource", resource});
  EVENTUALLY(exists("/dev/shm/own") && stdout_of("first") == "secret\n");
  const std::string pid = std::to_string(pid_of("first"));
  for (const std::string& path :
       Words{state_path("work/first/own"), state_path("logs/first/stdout"), state_path("tmp/first/own"),
             "/dev/shm/own", "/proc/" + pid + "/environ"}) {
    const Note note(path);
    expect_ok(run({{"cat", path}, "alice"}));
    expect_denied(run_job({"cat", path}, kHadoop));
  }
  expect_denied(run_shell("kill " + pid, kHadoop));
  EXPECT_EQ(expect_ok(run_shell("ls -A /tmp; cat in", kHadoop + Words{"--resource", resource})), "cached\n");
  EXPECT_EQ(cached_urls().size(), 1);
  EXPECT_EQ(state_of("first"), "RUNNING");
  must(unlink("/dev/shm/own"), "unlink");
  EXPECT_NE(take_denials(), Words{});
}

VM_TEST(selinux, the_daemon_does_nothing_for_a_job_that_the_job_may_not_do) {
  need_selinux();
  start("first", {"sh", "-c", "echo secret | tee own; exec sleep infinity"});
  EVENTUALLY_EQ(stdout_of("first"), "secret\n");
  auto from_a_job = [](const Words& arguments) {
    // The daemon learns whose a job is a moment after it has started.
    const Words once_known = {"sh", "-c",
                              "until $0 status second >/dev/null 2>&1; do sleep 0.05; done; exec $0 \"$@\"",
                              std::string(kPrefix) + "/bin/bobbin"};
    return run_job(once_known + arguments, {"--id", "second"});
  };
  EXPECT_EQ(expect_ok(cli({"logs", "first"}, "alice")), "secret\n");
  expect_refusal(from_a_job({"logs", "first"}), {"first"});
  expect_refusal(from_a_job({"localize", "first", "planted=http://127.0.0.1:1/x"}), {"first"});
  expect_refusal(from_a_job({"localize", "second", "got=" + state_path("work/first/own")}),
                 {"cannot localize a local file"});
  const std::string seen = expect_ok(from_a_job({"ps"}));
  EXPECT_CONTAINS(seen, "second");
  EXPECT_LACKS(seen, "first");
}

VM_TEST(selinux, ordinary_work_with_files_is_allowed) {
  need_selinux();
  const std::string run_it = "bobbin run --user alice -- echo out";
  for (const std::string& file : Words{"/var/log/job.out", "/srv/job.out", "/root/job.out", "/tmp/job.out"})
    EXPECT_EQ(expect_ok(run({{"sh", "-c", run_it + " >$0 && cat $0 && rm $0", file}})), "out\n");
  expect_ok(run({{"chcon", "-t", "user_home_dir_t", "/var/opt/home/alice"}}));
  expect_ok(run_shell(
      "mkdir -p ~/.m2/a && echo x >/tmp/x && python3 -Sc 'import shutil; shutil.copy2(\"/tmp/x\", \"x\")'"));
  expect_ok(run_shell("mkdir ~/.m2/b && rm -r ~/.m2"));
}

VM_TEST(selinux, a_helper_outside_its_domain_launches_nothing) {
  need_selinux();
  stop_daemon();
  expect_ok(run({{"chcon", "-t", "bin_t", kHelper, std::string(kPrefix) + "/bin/bobbind"}}));
  const Outcome launch = run_job({"true"});
  expect_ok(cli({"setup"}));
  const Outcome report = cli({"doctor"});
  stop_daemon();
  expect_refusal(launch, {"the helper is not in its domain"});
  EXPECT_CONTAINS(expect_exit(report, 1), "outside its domain");
}

VM_TEST(selinux, a_tmp_that_the_service_account_made_is_refused) {
  need_selinux();
  make_directory(state_path("tmp/job"), kServiceUser, 01777);
  expect_refusal(run_job({"true"}, kHadoop + Words{"--id", "job"}), {"not root's and sticky"});
}

VM_TEST(selinux, doctor_explains_a_denial) {
  need_selinux();
  start("first", {"sh", "-c", "echo secret; exec sleep infinity"});
  expect_denied(run_job({"ls", state_path("work/first")}));
  EVENTUALLY(contains(cli({"doctor"}).out, "that is another job's"));
  EXPECT_NE(take_denials(), Words{});
}

VM_TEST(selinux, setup_mends_a_wrong_label_and_agrees_with_the_file_contexts) {
  need_selinux();
  turn_on_checkpoints();
  start("job", {"sleep", "infinity"});
  const std::string prefix = kPrefix;
  EXPECT_EQ(expect_ok(run({{"restorecon", "-nvR", prefix + "/bin/bobbind", prefix + "/libexec/bobbin",
                            prefix + "/etc/hadoop", state_path("")}})),
            "");
  expect_ok(run({{"chcon", "-t", "bin_t", kHelper}}));
  const Outcome report = cli({"doctor"});
  expect_ok(cli({"setup"}));
  EXPECT_CONTAINS(expect_exit(report, 1), "bobbin-helper does not have the type bobbin_helper_exec_t");
  EXPECT_EQ(label_of_file(kHelper), "bobbin_helper_exec_t:s0");
}

// Of another application, in the same NodeManager's directories.
Command in_other_application(const std::string& script, int number) {
  Command command = YarnContainer(script, number).launch();
  for (std::string& word : command.arguments) {
    for (size_t at = 0; !contains(word, "nmPrivate") && (at = word.find("000_0001")) != std::string::npos;)
      word[at + 7] = '2';
  }
  return command;
}

VM_TEST(selinux, the_containers_of_an_application_share_what_no_other_can_reach) {
  need_selinux();
  const std::string cache = local_dir() + "/usercache/alice/filecache";
  expect_ok(run(localizer(
      {"/bin/sh", "-c", "mkdir " + cache + " && echo private >" + cache + "/jar && echo own >jar"})));
  const Gate gate;
  const YarnContainer first("echo tmp >/tmp/note\n" + script_until(gate, 0));
  Process running(first.launch());
  running.wait_for_output("ready");
  const std::string jar = application_cache() + "/jar";
  EXPECT_CONTAINS(expect_ok(run(YarnContainer("cat /tmp/note " + jar, 2).launch())), "tmp\nown\n");
  EXPECT_CONTAINS(expect_ok(run(in_other_application("test ! -e /tmp/note && cat " + cache + "/jar", 3))),
                  "private\n");
  EXPECT_EQ(take_denials(), Words{});
  expect_denied(run(in_other_application("cat " + jar, 4)));
  EXPECT_NE(take_denials(), Words{});
  gate.open();
  expect_ok(running.finish());
  expect_ok(cli({"rm", yarn_id(2)}));
  EXPECT_EQ(read_file(state_path("tmp/") + kApplication + "/note"), "tmp\n");
  expect_ok(cli({"rm", yarn_id(1)}));
  EXPECT(!exists(state_path("tmp/") + kApplication));
}

VM_TEST(selinux, a_confined_nodemanager_needs_only_the_interface) {
  need_selinux();
  stop_daemon();
  Command launch = YarnContainer("cat /proc/self/attr/current").launch();
  launch.arguments = Words{"runcon", "-t", "nodemanager_t"} + launch.arguments;
  EXPECT_CONTAINS(expect_ok(run(launch)), "bobbin_container_t:s0:c");
  EXPECT_EQ(label_of_process(daemon_pid()), "bobbind_t:s0");
}

VM_TEST(selinux, a_job_keeps_its_label_and_its_tmp_through_an_upgrade_and_until_it_is_removed) {
  need_selinux();
  start("job", {"sh", "-c", "echo kept >/tmp/note; echo ready; exec sleep infinity"});
  EVENTUALLY_EQ(stdout_of("job"), "ready\n");
  const std::string label = job_label("job");
  expect_ok(cli({"upgrade", "job", "--", "sh", "-c", "cat /tmp/note; exec sleep infinity"}));
  EVENTUALLY_EQ(stdout_of("job"), "ready\nkept\n");
  EXPECT_EQ(job_label("job"), label);
  expect_ok(cli({"kill", "job"}));
  expect_ok(cli({"rm", "job"}));
  EXPECT_EQ(list_directory(state_path("tmp")), Words{});
}

VM_TEST(selinux, a_job_keeps_its_categories_through_a_live_move) {
  need_selinux();
  const Cluster cluster;
  cluster.enter(Node::kA);
  start_verifier("job", 1);
  const std::string label = job_label("job");
  cluster.move_to(Node::kB, "job", {"--mode", "live"});
  EXPECT_EQ(job_label("job"), "bobbin_restored_t" + level_in(label));
  EXPECT_EQ(level_in(label_of_file(state_path("work/job"))), level_in(label));
  expect_verified("job");
  EXPECT_EQ(take_denials(), Words{});
  expect_denied(run_job({"cat", state_path("work/job/journal")}));
  EXPECT_NE(take_denials(), Words{});
}

VM_TEST(selinux, a_docker_job_has_the_same_domain_and_its_own_categories) {
  need_selinux();
  use_docker();
  start("job", {"sleep", "1000"}, from_archive(make_image("first")));
  EVENTUALLY_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(job_label("job"), "bobbin_container_t" + level_in(label_of_file(state_path("work/job"))));
}

}  // namespace
}  // namespace bobbin::test
