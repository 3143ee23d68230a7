#include "executor/daemon/plans/admission.h"

#include "executor/daemon/plans/docker_request.h"
#include "executor/daemon/plans/launch_request.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

api::Spec plain() { return {.id = "c1", .user = "alice", .command = {"sleep", "9"}}; }

api::Spec from_nodemanager() {
  api::Spec spec = plain();
  spec.attach = true;
  spec.nodemanager = {.work_dir = "/nm/work",
                      .log_dir = "/nm/log",
                      .pid_file = "/nm/pid",
                      .cgroups = {"/cg/yarn/c1"},
                      .given_directories = {{"/nm/log"}},
                      .shared_directories = {"/tmp/nm"}};
  return spec;
}

Result<daemon::ContainerPtr> admit(const api::Spec& spec, size_t attachments) {
  return daemon::admit(spec, attachments, {.cgroup_parent = "bobbin", .work_dir = "/w", .log_dir = "/l"});
}

daemon::ContainerPtr admitted(const api::Spec& spec) {
  return ok(admit(spec, spec.attach ? api::kFirstFile : 0));
}

std::string refusal(void (*change)(api::Spec&)) {
  api::Spec spec = plain();
  change(spec);
  return error_of(admit(spec, 0)).message;
}

Strings directories_of(const op::Launch& launch) {
  Strings paths;
  for (const auto& directory : launch.directories) paths.push_back(directory.path);
  return paths;
}

Strings binds_of(const op::Launch& launch) {
  Strings binds;
  for (const Bind& bind : launch.binds) {
    if (bind.target != "/bobbin/cache") binds.push_back(text(bind.source, " ", bind.target));
  }
  return binds;
}

TEST(admission, a_new_container_is_queued_with_directories_of_its_own) {
  const daemon::Record record = admitted(plain())->record;
  EXPECT_EQ(record.state, State::kQueued);
  EXPECT_EQ(record.exit.status, -1000);
  EXPECT_EQ(Strings({record.work_dir, record.log_dir, record.attempt.cgroup_parent}),
            Strings{"/w/c1", "/l/c1", "bobbin"});
}

TEST(admission, makes_up_a_new_id_when_none_is_given) {
  api::Spec spec = plain();
  spec.id.reset();
  const auto first = admitted(spec);
  EXPECT_EQ(first->spec.id, first->id.str());
  EXPECT_NE(first->id.str(), admitted(spec)->id.str());
}

TEST(admission, isolation_defaults_to_standard_and_to_the_setting_for_a_nodemanager) {
  EXPECT_EQ(admitted(plain())->spec.isolation, Isolation::kStandard);
  EXPECT_EQ(admitted(from_nodemanager())->spec.isolation, Isolation::kHadoop);
  const auto confined =
      daemon::admit(from_nodemanager(), api::kFirstFile, {.yarn_isolation = Isolation::kStandard});
  EXPECT_EQ(ok(confined)->spec.isolation, Isolation::kStandard);
}

TEST(admission, says_what_is_wrong_with_a_spec) {
  using api::Spec;
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.id = "../x"; }), "invalid container id '../x'");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.id = ""; }), "invalid container id ''");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.user = ""; }), "invalid user name");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.command = {}; }), "command is missing");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.command = {""}; }), "command is missing");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.environment = {"A"}; }), "'A': write NAME=VALUE");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.environment = {"=x"}; }), "'=x': write NAME=VALUE");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.command.emplace_back(6 << 20, 'x'); }), "limit of 6 MiB");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.token.assign(129, 'x'); }), "token");
  EXPECT_CONTAINS(refusal([](Spec& spec) { spec.limits.memory_bytes = 512; }), "with a unit, like 512M");
}

TEST(admission, limits_must_be_ones_that_the_kernel_can_apply) {
  ok(daemon::check_limits({kMinMemoryBytes, kMinCpus, 2}));
  ok(daemon::check_limits({uint64_t{1} << 50, kMaxCpus, kMaxPids}));
  for (const api::Limits& limits : std::vector<api::Limits>{{.memory_bytes = 0},
                                                            {.cpus = 0},
                                                            {.cpus = 0.009},
                                                            {.cpus = -1},
                                                            {.cpus = 1e300},
                                                            {.pids = 1},
                                                            {.pids = kMaxPids + 1}})
    EXPECT_EQ(error_of(daemon::check_limits(limits)).cause, Cause::kInvalid);
}

TEST(admission, a_call_carries_just_the_descriptors_that_its_spec_needs) {
  EXPECT_CONTAINS(error_of(admit(plain(), 1)).message, "0 descriptors, not 1");
  api::Spec spec = from_nodemanager();
  spec.nodemanager->files = {{"/nm/work/launch.sh"}};
  ok(admit(spec, 5));
  EXPECT_CONTAINS(error_of(admit(spec, 4)).message, "5 descriptors, not 4");
  spec.attach = false;
  EXPECT_CONTAINS(error_of(admit(spec, 0)).message, "must be attached");
}

TEST(admission, the_last_value_of_a_variable_wins) {
  api::Spec spec = plain();
  spec.environment = {"A=1", "AB=2", "A=x=3", "C="};
  EXPECT_EQ(admitted(spec)->spec.environment, Strings{"AB=2", "A=x=3", "C="});
}

TEST(launch_request, carries_the_user_the_limits_and_both_directories) {
  api::Spec spec = plain();
  spec.limits = {64 << 20, 1.001, 30};
  const op::Launch launch = daemon::launch_request(*admitted(spec));
  EXPECT_EQ(text(launch.id, " ", launch.user), "c1 alice");
  EXPECT_EQ(text(launch.limits.memory_bytes, " ", launch.limits.millicpus, " ", launch.limits.pids),
            "67108864 1001 30");
  EXPECT_EQ(directories_of(launch), Strings{"/w/c1", "/l/c1"});
  EXPECT(launch.binds.empty());
}

TEST(launch_request, an_attached_job_has_no_log_directory) {
  api::Spec spec = plain();
  spec.attach = true;
  EXPECT_EQ(directories_of(daemon::launch_request(*admitted(spec))), Strings{"/w/c1"});
  EXPECT_EQ(daemon::native_plan(*admitted(spec)).log_dir, "");
}

TEST(launch_request, default_variables_yield_to_the_callers) {
  api::Spec spec = plain();
  spec.environment = {"PATH=/mine", "PWD_OLD=/"};
  const JobPlan plan = daemon::native_plan(*admitted(spec));
  EXPECT_EQ(plan.command, spec.command);
  EXPECT_EQ(plan.environment, Strings{"PATH=/mine", "PWD_OLD=/", "PWD=/w/c1", "CONTAINER_ID=c1"});
}

TEST(launch_request, a_movable_job_sees_the_same_paths_on_any_node) {
  api::Spec spec = plain();
  spec.isolation = Isolation::kMovable;
  const JobPlan plan = daemon::native_plan(*admitted(spec));
  EXPECT_EQ(text(plan.work_dir, " ", plan.log_dir), "/bobbin/work /bobbin/logs");
  EXPECT_LACKS(join(plan.environment, " "), "/w/c1");
  EXPECT_EQ(binds_of(daemon::launch_request(*admitted(spec))),
            Strings{"/w/c1 /bobbin/work", "/w/c1/private_slash_tmp /tmp", "/l/c1 /bobbin/logs"});
}

TEST(launch_request, of_a_jobs_environment_only_its_choice_of_gpus_goes_to_the_engine) {
  api::Spec spec = plain();
  spec.image = "cuda";
  spec.environment = {"SECRET=1", "NVIDIA_VISIBLE_DEVICES=0,1", "NVIDIA_VISIBLE_DEVICES_OLD=all"};
  EXPECT_EQ(daemon::docker_request(*admitted(spec)).gpu_variables, Strings{"NVIDIA_VISIBLE_DEVICES=0,1"});
}

TEST(launch_request, a_nodemanager_keeps_its_cgroups_limits_and_environment) {
  api::Spec spec = from_nodemanager();
  spec.limits.memory_bytes = 64 << 20;
  const op::Launch launch = daemon::launch_request(*admitted(spec));
  EXPECT_EQ(launch.borrowed_cgroups, Strings{"/cg/yarn/c1"});
  EXPECT_EQ(launch.limits.memory_bytes, 0);
  EXPECT_EQ(launch.pid_file, "/nm/pid");
  EXPECT_EQ(directories_of(launch), Strings{"/nm/log"});
  const JobPlan plan = daemon::native_plan(*admitted(spec));
  EXPECT_EQ(plan.work_dir, "/nm/work");
  EXPECT(plan.environment.empty() && !plan.login_environment);
}

TEST(launch_request, a_private_tmp_does_not_hide_a_nodemanagers_directories) {
  api::Spec spec = from_nodemanager();
  spec.isolation = Isolation::kMovable;
  EXPECT_EQ(binds_of(daemon::launch_request(*admitted(spec))).back(), "/tmp/nm /tmp/nm");
}

}  // namespace
}  // namespace bobbin::test
