// container-executor's arguments, the forms that concern the whole node, and what setup and doctor do for
// YARN.
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "tests/system/harness/doctor.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

struct Refusal {
  const char* line;  // CID stands for a valid id
  int status;
  const char* mention;
};

constexpr auto kRefusals = std::to_array<Refusal>({
    {"", 1, "usage"},
    {"--frobnicate", 1, "unknown option"},
    {"--checksetup now", 1, "now"},
    {"alice", 1, "USER is missing"},
    {"alice alice", 1, "COMMAND is missing"},
    {"alice alice 7", 3, "unknown command"},
    {"alice alice launch", 3, "launch"},
    {"alice ../bob 3 /x", 1, "../bob"},
    {"alice alice 0 app CID /t /l /g", 1, "JAVA is missing"},
    {"alice alice 0 app container_1 /t /l /g java", 43, "container_1"},
    {"alice alice 0 a/b CID /t /l /g java", 1, "APP"},
    {"alice alice 0 app CID /t % /g java", 1, "LOCAL_DIRS is empty"},
    {"alice alice 0 app CID /no/tokens /l /g java", 5, "/no/tokens"},
    {"alice alice 1 app CID /w /s /t --http /p /l /g", 1, "cgroups= is missing"},
    {"alice alice 1 app CID /w /s /t --https /k", 1, "TRUSTSTORE is missing"},
    {"alice alice 1 app CID /w /s /t --ftp /p /l /g cgroups=none", 1, "--ftp"},
    {"alice alice 1 app ../x /w /s /t /p /l /g cgroups=none", 43, "../x"},
    {"alice alice 1 app CID w /s /t /p /l /g cgroups=none", 1, "WORKDIR"},
    {"alice alice 1 app CID /w /s /t /p /l /g memory=1", 1, "memory=1"},
    {"alice alice 1 app CID /w /s /t /p /l /g cgroups=/c/memory.max", 27, "/c/memory.max"},
    {"alice alice 1 app CID /w /s /t /p /l /g cgroups=none /tc", 32, "traffic control"},
    {"alice alice 1 app CID /w /s /t /p /l /g cgroups=none /tc more", 1, "more"},
    {"alice alice 2 5", 1, "SIGNAL is missing"},
    {"alice alice 2 5x 0", 1, "5x"},
    {"alice alice 2 -1 0", 1, "PID"},
    {"alice alice 2 0 0", 1, "PID"},
    {"alice alice 2 99999999 TERM", 1, "TERM"},
    {"alice alice 2 99999999 0 more", 1, "more"},
    {"alice alice 3", 1, "PATH is missing"},
    {"alice alice 3 x base", 1, "BASE"},
    {"alice alice 4 app CID /w /s /t --http /p /l /g /docker", 32, "Docker"},
    {"alice alice 5", 1, "DIR is missing"},
    {"alice alice 5 dir", 1, "absolute"},
    {"alice alice 5 /a /b", 1, "/b"},
    {"alice alice 6 app", 1, "LOCAL_DIRS is missing"},
    {"alice alice 6 .. /l", 1, "APP"},
    {"alice alice 6 app /l more", 1, "more"},
    {"--mount-cgroups yarn", 1, "CONTROLLERS=PATH is missing"},
    {"--mount-cgroups yarn cpu", 1, "CONTROLLERS=PATH"},
    {"--mount-cgroups ../yarn cpu=/c", 1, "../yarn"},
    {"--module-gpu", 1, "--container_id is missing"},
    {"--module-gpu --container_id ../x", 43, "../x"},
    {"--module-gpu --container_id CID --excluded_gpus", 1, "missing"},
    {"--module-gpu --container_id CID --excluded_gpus 0,a", 1, "MINOR"},
    {"--module-gpu --container_id CID --excluded_fpgas 0", 1, "--excluded_fpgas"},
    {"--module-gpu --container_id CID", 32, "[gpu]"},
    {"--module-fpga --container_id CID --excluded_fpgas -1", 1, "-1"},
    {"--module-fpga --container_id CID --excluded_fpgas 1", 32, "[fpga]"},
    {"--module-devices --container_id CID --excluded_devices a-1:5-rwm", 1, "a-1:5-rwm"},
    {"--module-devices --container_id CID --allowed_devices 15", 1, "MAJOR:MINOR"},
    {"--module-devices --container_id CID more", 1, "more"},
    {"--tc-modify-state /f", 32, "traffic control"},
    {"--tc-read-state /f", 32, "traffic control"},
    {"--tc-read-stats /f", 32, "traffic control"},
    {"--run-docker /f", 32, "Docker"},
    {"--run-docker", 1, "FILE is missing"},
    {"alice alice 4 app CID /w /s /t --http /p /l /g", 1, "DOCKER_FILE is missing"},
    {"--inspect-docker-container --format={{.State.Status}} CID", 32, "Docker"},
    {"--inspect-docker-container --format={{.Config.Env}} CID", 1, "{{.Config.Env}}"},
    {"--remove-docker-container yarn postgres", 43, "postgres"},
    {"--remove-docker-container CID", 32, "Docker"},
    {"--run-runc-container /f", 32, "runc"},
    {"--reap-runc-layer-mounts 1", 32, "runc"},
    {"--exec-container /f", 32, "terminal"},
});

TEST(executor_forms, missing_extra_and_malformed_arguments_give_hadoops_code_and_name_the_cause) {
  stop_daemon();
  for (const Refusal& refusal : kRefusals) {
    Words arguments = split(refusal.line, ' ');
    for (std::string& each : arguments) each = each == "CID" ? yarn_id() : each;
    expect_failure(run(executor(arguments)), refusal.status, {refusal.mention});
  }
  EXPECT(!daemon_is_running());
}

TEST(executor_forms, a_jobs_user_can_use_none_of_them) {
  daemon_pid();
  const std::string bobs = scratch("bobs");
  make_directory(bobs, "bob");
  expect_failure(run({{"container-executor", "bob", "bob", "3", bobs}, "alice"}), 255, {"service account"});
  EXPECT(exists(bobs));
  for (const char* method : {"Signal", "Delete", "List", "RemoveLinks", "SyncSysfs", "DenyDevices", "Link",
                             "LoadImages", "Docker", "Shell"}) {
    EXPECT_EQ(Varlink("alice").error_of(std::string("io.bobbin.NodeManager.") + method),
              "io.bobbin.Containers.PermissionDenied");
  }
}

Outcome check_setup() { return run(executor({"--checksetup"})); }

TEST(executor_checksetup, passes_in_silence_and_leaves_the_daemon_running) {
  stop_daemon();
  const Outcome outcome = check_setup();
  EXPECT_EQ(expect_ok(outcome) + outcome.err, "");
  EXPECT(daemon_is_running());
}

TEST(executor_checksetup, names_what_would_stop_the_next_daemon_even_while_one_runs) {
  daemon_pid();
  expect_failure(run({{"container-executor", "--checksetup"}, "alice"}), 22, {"service account"});
  {
    const ChangedMode unusable(kHelper, "root", 0755);
    expect_failure(check_setup(), 22, {kHelper, "chmod 4750"});
  }
  {
    const ChangedMode untrusted(kConfig, "alice", 0644);
    expect_failure(check_setup(), 24, {kConfig, "chown"});
  }
  configure("min.user.id=many");
  expect_failure(check_setup(), 24, {"min.user.id", "many"});
}

TEST(executor_mount, setup_gives_the_hierarchy_to_the_service_account_in_every_mount) {
  const YarnHierarchy hierarchy;
  for (const std::string& mount : cgroup_mounts()) {
    if (!exists(mount + "/" + cgroup_parent()) || mount.ends_with("/systemd")) continue;  // no controller
    for (const char* name : {"", "/cgroup.procs"})
      EXPECT_EQ(stat_of(mount + "/" + YarnHierarchy::name() + name).st_uid, uid_of(kServiceUser));
    EXPECT_EQ(stat_of(mount).st_uid, 0);
  }
  EXPECT_LACKS(expect_ok(cli({"setup"})), YarnHierarchy::name());
}

TEST(executor_mount, setup_gives_away_no_cgroup_that_holds_bobbins_own) {
  daemon_pid();
  replace_config(read_file(kConfig) + "\n[cgroups]\nyarn-hierarchy=" + cgroup_parent() + "\n");
  expect_refusal(cli({"setup"}), {"yarn-hierarchy", "cgroup.parent"});
  EXPECT_EQ(stat_of(unified_mount() + "/" + cgroup_parent()).st_uid, 0);
}

TEST(executor_mount, mounts_nothing_and_succeeds_only_where_setup_has_prepared_the_hierarchy) {
  auto mount_cgroups = [](const std::string& pair) {
    return run(executor({"--mount-cgroups", YarnHierarchy::name(), pair}));
  };
  make_directory(scratch("cpu"), kServiceUser);
  expect_failure(mount_cgroups("cpu=" + scratch("cpu")), 255, {"mount -t cgroup -o cpu"});
  EXPECT_EQ(list_directory(scratch("cpu")), Words{});
  if (!is_hybrid()) return;  // Hadoop mounts only v1
  const std::string memory = YarnHierarchy::mount_with("memory");
  expect_failure(mount_cgroups("memory=" + memory), 255, {"yarn-hierarchy", "bobbin setup"});
  const YarnHierarchy hierarchy;
  expect_ok(mount_cgroups("memory=" + memory));
  expect_failure(mount_cgroups("blkio=" + memory), 255, {"blkio is not mounted"});
}

// The kernel's memory devices stand in for accelerators: zero is 1:5, full 1:7, random 1:8 and urandom 1:9.
constexpr const char* kModules = R"(
[gpu]
module.enabled=true
gpu.major-device-number=1
gpu.allowed-device-minor-numbers=5,7
[fpga]
module.enabled=true
fpga.major-device-number=1
[devices]
module.enabled=true
devices.denied-numbers=1:9)";
constexpr const char* kTryDevices =
    "for each in zero full random urandom; do : </dev/$each && echo $each; done; true";

Outcome isolate(const std::string& module, const YarnContainer& container, const Words& options) {
  return run(executor(Words{"--module-" + module, "--container_id", container.id} + options));
}

TEST(executor_devices, each_module_keeps_the_job_from_what_it_excludes_and_from_nothing_else) {
  const YarnHierarchy hierarchy(kModules);
  auto reachable = [&, number = 0](const std::vector<Words>& calls) mutable {
    YarnContainer container(kTryDevices, ++number);
    hierarchy.add(container, "devices");
    for (const Words& call : calls) expect_ok(isolate(call[0], container, {call.begin() + 1, call.end()}));
    return split(expect_ok(run(container.launch())));
  };
  EXPECT_EQ(reachable({{"gpu"}}), Words{"zero", "full", "random", "urandom"});
  EXPECT_EQ(reachable({{"gpu", "--excluded_gpus", "5,7"}}), Words{"random", "urandom"});
  EXPECT_EQ(reachable({{"gpu", "--excluded_gpus", "5"}, {"fpga", "--excluded_fpgas", "8"}}),
            Words{"full", "urandom"});
  EXPECT_EQ(reachable({{"devices", "--excluded_devices", "c-1:7-rwm,b-1:5-rwm", "--allowed_devices", "1:8"}}),
            Words{"zero", "random"});
  std::string many = "8";
  for (int minor = 100; minor < 611; ++minor) many += "," + std::to_string(minor);
  EXPECT_EQ(reachable({{"fpga", "--excluded_fpgas", many}}), Words{"zero", "full", "urandom"});
  YarnContainer container(kTryDevices, 99);
  hierarchy.add(container, "devices");
  expect_failure(isolate("fpga", container, {"--excluded_fpgas", many + ",611"}), 27, {"at most 512"});
}

TEST(executor_devices, what_the_configuration_or_the_cgroups_owner_does_not_allow_is_refused) {
  const YarnHierarchy hierarchy(kModules);
  YarnContainer container(kTryDevices);
  expect_failure(isolate("gpu", container, {"--excluded_gpus", "8"}), 255,
                 {"gpu.allowed-device-minor-numbers"});
  expect_failure(isolate("devices", container, {"--allowed_devices", "1:9"}), 255,
                 {"devices.denied-numbers"});
  expect_failure(isolate("gpu", container, {"--excluded_gpus", "5"}), 27, {container.id, "No such file"});
  const std::string cgroup =
      YarnHierarchy::mount_with("devices") + "/" + YarnHierarchy::name() + "/" + container.id;
  make_directory(cgroup);
  expect_failure(isolate("gpu", container, {"--excluded_gpus", "5"}), 27, {"does not own"});
  must(rmdir(cgroup.c_str()), "rmdir");
  hierarchy.add(container, "devices");
  expect_failure(isolate("fpga", container, {"--excluded_fpgas", "4294967295"}), 27, {"no device has"});
}

// One program serves all three kinds of device, so another kind is enabled.
TEST(executor_devices, the_helper_itself_refuses_a_module_that_is_not_enabled) {
  const YarnHierarchy hierarchy("\n[fpga]\nmodule.enabled=true");
  YarnContainer container(kTryDevices);
  hierarchy.add(container, "devices");
  daemon_pid();
  const std::string zero =
      R"({"module":"gpu","devices":[{"kind":"c","major_number":1,"minor_number":5}],"id":)";
  EXPECT_EQ(Varlink(kServiceUser)
                .error_of("io.bobbin.NodeManager.DenyDevices", zero + Json::literal(container.id) + "}"),
            "io.bobbin.Containers.PermissionDenied");
  EXPECT_CONTAINS(expect_ok(run(container.launch())), "zero");
}

void attach_yielding_filter(const std::string& cgroup) {
  const std::array<bpf_insn, 2> deny_all = {
      {{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 0}, {BPF_JMP | BPF_EXIT, 0, 0, 0, 0}}};
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  attributes.insn_cnt = deny_all.size();
  attributes.insns = reinterpret_cast<uintptr_t>(deny_all.data());
  attributes.license = reinterpret_cast<uintptr_t>("");
  const Descriptor program(must(syscall(SYS_bpf, BPF_PROG_LOAD, &attributes, sizeof attributes), "load"));
  const Descriptor target = open_path(cgroup, O_RDONLY);
  std::memset(&attributes, 0, sizeof attributes);
  attributes.target_fd = target.get();
  attributes.attach_bpf_fd = program.get();
  attributes.attach_type = BPF_CGROUP_DEVICE;
  attributes.attach_flags = BPF_F_ALLOW_OVERRIDE;
  must(syscall(SYS_bpf, BPF_PROG_ATTACH, &attributes, sizeof attributes), "attach");
}

VM_TEST(executor_devices, no_filter_is_added_where_it_would_replace_a_stricter_one) {
  const YarnHierarchy hierarchy(kModules);
  YarnContainer container(kTryDevices);
  hierarchy.add(container, "devices");
  attach_yielding_filter(unified_mount() + "/" + YarnHierarchy::name());
  expect_failure(isolate("gpu", container, {"--excluded_gpus", "5"}), 27, {"cannot be added to"});
  EXPECT_EQ(expect_ok(run(container.launch())), "");
}

std::string property(const std::string& name, const std::string& value) {
  return "<property>\n  <name>yarn.nodemanager." + name + "</name>\n  <value>" + value +
         "</value>\n</property>\n";
}

// Doctor's findings about YARN, as lines of "STATUS MESSAGE FIX".
std::string yarn_findings(const std::string& site, int status) {
  write_yarn_site(site);
  std::string lines;
  for (const Finding& each : examine(status)) {
    if (each.check == "yarn") lines += each.status + " " + each.message + " " + each.fix + "\n";
  }
  return lines;
}

const std::string& calls_bobbin() {
  static const std::string kProperty =
      property("linux-container-executor.path", std::string(kPrefix) + "/bin/container-executor");
  return kProperty;
}

TEST(executor_doctor, spots_the_settings_whose_modules_are_off_and_those_that_are_waivers) {
  const std::string shaping = property("resource.network.enabled", "true");
  EXPECT_CONTAINS(yarn_findings(calls_bobbin() + "<property>", 0), "could not be read");
  EXPECT(yarn_findings(calls_bobbin() + "<!-- " + shaping + " -->", 0).starts_with("ok "));
  EXPECT(yarn_findings(shaping, 0).starts_with("warn "));
  const std::string site =
      calls_bobbin() + shaping + property("runtime.linux.allowed-runtimes", "default, runc");
  for (const char* part : {"needs feature.tc.enabled", "under [runc]"})
    EXPECT_CONTAINS(yarn_findings(site, 1), part);
  replace_config("feature.tc.enabled=1\n" + read_file(kConfig) +
                 "\n[runc]\nmodule.enabled=true\n[gpu]\nmodule.enabled=true\n");
  const std::string found = yarn_findings(site, 1);
  for (const char* part : {"any squashfs", "any network card", "needs yarn-hierarchy"})
    EXPECT_CONTAINS(found, part);
  EXPECT_LACKS(found, "under [runc]");
}

TEST(executor_doctor, spots_local_directories_that_are_noexec_or_not_the_service_accounts) {
  const std::string site = calls_bobbin() +
                           property("local-dirs", "file://" + local_dir(1) + ",\n" + local_dir(2)) +
                           property("log-dirs", log_root() + ",${yarn.log.dir}/userlogs");
  EXPECT(yarn_findings(site, 0).starts_with("ok "));
  use_private_mounts();
  must(mount("none", local_dir(1).c_str(), "tmpfs", MS_NOEXEC, nullptr), "mount");
  const ChangedMode alices(log_root(), "alice", 0755);
  const std::string found = yarn_findings(site, 1);
  EXPECT_CONTAINS(found, local_dir(1) + ", which is mounted noexec");
  EXPECT_CONTAINS(found, "chown -h bobbin " + local_dir(1));
  EXPECT_CONTAINS(found, "chown -h bobbin " + log_root());
  EXPECT_LACKS(found, local_dir(2));
}

TEST(executor_doctor, says_when_the_hierarchy_has_to_be_prepared_again) {
  {
    const YarnHierarchy hierarchy;
    EXPECT_LACKS(yarn_findings("", 0), YarnHierarchy::name());
  }
  EXPECT_CONTAINS(yarn_findings("", 0), "has no cgroup " + YarnHierarchy::name());
}

}  // namespace
}  // namespace bobbin::test
