// The helper's guards on Docker. A script stands in for the engine: it notes each call, and starts nothing.
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/system/harness/direct_helper.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test::direct {
namespace {

constexpr const char* kEngine = "/var/opt/bobbin/stand-in-engine";
constexpr const char* kReached = "the engine was reached";
constexpr const char* kYarnId = "container_1_1_01_000001";

// `names` has the numbers of an image's tags and digests.
constexpr const char* kScript = R"sh(
echo "$*" >>calls
case $1 in
  run) echo the engine was reached >&2; exit 1 ;;
  image) cat names ;;
  info) cat driver ;;
  --config=*) cat "${1#*=}/config.json" >config ;;
  load) cat >loaded ;;
  exec) read -r line; grep Uid /proc/$PPID/status ;;
esac
)sh";

void use_engine(const std::string& lines = "") {
  write_file(kEngine, "#!/bin/sh\ncd " + scratch("") + kScript, 0755);
  write_file(scratch("names"), "0 0\n");
  write_file(scratch("driver"), "cgroupfs\n");
  replace_config(text(read_file(kConfig), "\n[docker]\n", lines, "\nmodule.enabled=true\ndocker.binary=",
                      kEngine, "\ndocker.trusted.registries=trusted\n"));
}

std::string calls() { return read_file(scratch("calls")); }
std::string image_id() { return "sha256:" + std::string(64, 'a'); }

op::LaunchDocker launch_of(const std::string& image, const std::vector<DockerMount>& mounts = {}) {
  return {launch_as("alice", Isolation::kDocker), {.image = image, .network = "none", .mounts = mounts}};
}

std::string attempt(const Helper& helper, const op::LaunchDocker& request) {
  std::string answer = helper.start(request);
  EXPECT_EQ(helper.ask(op::ReleaseDocker{request.launch.id}), kAccepted);
  return answer;
}

// What the shell printed, or else the refusal.
std::string open_shell(const Helper& helper) {
  write_file(scratch("typed"), "\n");
  const Descriptor input = open_path(scratch("typed"), O_RDONLY);
  const Descriptor output = open_path(scratch("shown"), O_WRONLY | O_CREAT | O_TRUNC);
  const std::string answer = helper.ask(op::DockerShell{id_of("direct")}, {input.get(), output.get()});
  return answer == kAccepted ? read_file(scratch("shown")) : answer;
}

HOST_TEST(helper_docker, runs_no_engine_unless_root_enabled_it) {
  use_engine("module.enabled=false");
  EXPECT_CONTAINS(Helper().ask(op::Docker{DockerVerb::kListImages}), "feature disabled");
  EXPECT_EQ(calls(), "");
}

HOST_TEST(helper_docker, uses_no_binary_or_directory_that_is_not_roots) {
  use_engine();
  const Helper helper;
  for (const std::string& path : {std::string(kEngine), state_path("docker")}) {
    {
      const ChangedMode changed(path, kServiceUser, 0755);
      EXPECT_CONTAINS(helper.start(launch_of("trusted/app")), path + " belongs to");
    }
    EXPECT_EQ(helper.ask(op::ReleaseDocker{id_of("direct")}), kAccepted);
  }
}

HOST_TEST(helper_docker, passes_on_no_command_with_a_word_that_it_has_not_checked) {
  use_engine("docker.allowed.volume-drivers=local");
  const Helper helper;
  for (const op::Docker& request : {op::Docker{DockerVerb::kRemoveImage, "app"},
                                    {DockerVerb::kPull, "--all-tags"},
                                    {DockerVerb::kCreateVolume, "--opt=x", "local"},
                                    {DockerVerb::kCreateVolume, "data", "other"},
                                    {DockerVerb::kKill, "job", "9 x"}}) {
    const Note note(request.subject + " " + request.detail);
    EXPECT_NE(helper.ask(request), kAccepted);
  }
  EXPECT_EQ(calls(), "");
}

HOST_TEST(helper_docker, the_engine_is_told_which_gpus_are_assigned_and_nothing_else) {
  use_engine();
  const Helper helper;
  const auto told = [&](const std::string& image, const Words& variables) {
    op::LaunchDocker request = launch_of(image);
    request.gpu_variables = variables;
    write_file(scratch("calls"), "");
    const std::string answer = attempt(helper, request);
    return contains(answer, kReached) ? calls() : answer;
  };
  const std::string none = " --env=NVIDIA_VISIBLE_DEVICES=void ";
  EXPECT_CONTAINS(told("trusted/cuda", {}), none);
  EXPECT_CONTAINS(told("trusted/cuda", {"NVIDIA_VISIBLE_DEVICES=0,3"}),
                  none + "--env=NVIDIA_VISIBLE_DEVICES=0,3 ");
  EXPECT_LACKS(told(image_id(), {"NVIDIA_VISIBLE_DEVICES=all"}), "=all");
  EXPECT_CONTAINS(told("trusted/cuda", {"LD_PRELOAD=/x"}), "invalid choice of GPUs");
}

HOST_TEST(helper_docker, an_entry_of_an_allow_list_leads_only_through_roots_links) {
  const std::string lists = std::string(kPrefix) + "/lists";
  expect_ok(run({{"rm", "-rf", lists}}));
  make_directory(lists);
  make_directory(lists + "/yarn", kServiceUser);
  make_directory(lists + "/yarn/local", kServiceUser);
  make_directory(scratch("other"));
  must(symlink("yarn/local", (lists + "/roots").c_str()), "symlink");
  must(symlink(scratch("other").c_str(), (lists + "/yarn/logs").c_str()), "symlink");
  use_engine(text("docker.allowed.ro-mounts=", lists, "/roots,", lists, "/yarn/logs"));
  const Helper helper;
  EXPECT_CONTAINS(attempt(helper, launch_of("trusted/app", {{lists + "/yarn/local", "/data"}})), kReached);
  EXPECT_CONTAINS(attempt(helper, launch_of("trusted/app", {{scratch("other"), "/data"}})),
                  "is not in docker.allowed");
  expect_ok(run({{"rm", "-rf", lists}}));
}

HOST_TEST(helper_docker, reaches_no_container_or_image_of_the_operators) {
  use_engine();
  const Helper helper;
  EXPECT_EQ(helper.ask(op::Docker{DockerVerb::kKill, "database", "9"}), kAccepted);
  EXPECT_EQ(calls(), "kill --signal=9 " + cgroup_parent() + "-database\n");
  EXPECT_EQ(helper.ask(op::Docker{DockerVerb::kRemoveImage, image_id()}), kAccepted);
  write_file(scratch("names"), "1 0\n");
  EXPECT_CONTAINS(helper.ask(op::Docker{DockerVerb::kRemoveImage, image_id()}), "has been given a name");
}

HOST_TEST(helper_docker, removes_only_a_cgroup_that_the_engine_made_for_a_yarn_container) {
  const std::string hierarchy = cgroup_parent() + ".yarn";
  use_engine();
  replace_config(text(read_file(kConfig), "[cgroups]\nyarn-hierarchy=", hierarchy, "\n"));
  const Helper helper;
  const auto survives = [&](const char* maker, const char* name) {
    const SpareCgroup cgroup("yarn", maker, name);
    EXPECT_EQ(helper.ask(op::Docker{DockerVerb::kRemove, name, hierarchy}), kAccepted);
    return exists(cgroup.path());
  };
  EXPECT(!survives("root", kYarnId));
  EXPECT(survives("root", "other"));
  EXPECT(survives(kServiceUser, kYarnId));
}

HOST_TEST(helper_docker, starts_only_bobbins_init_as_a_permitted_user_in_an_image_that_is_there) {
  use_engine();
  const Helper helper;
  op::LaunchDocker request = launch_of("trusted/app");
  EXPECT_CONTAINS(attempt(helper, request), kReached);
  for (const char* option :
       {"--entrypoint=/.bobbin/init", "--pull=never", "--no-healthcheck", "--cap-drop=ALL"})
    EXPECT_CONTAINS(calls(), option);
  EXPECT_CONTAINS(attempt(helper, launch_of("--privileged")), "invalid image name");
  EXPECT_CONTAINS(attempt(helper, launch_of("trusted/app@" + image_id())), "came from no registry");
  request.docker.user = "0:0";
  EXPECT_CONTAINS(attempt(helper, request), "is not alice");
  configure("banned.users=alice");
  EXPECT_CONTAINS(attempt(helper, launch_of("trusted/app")), "banned");
}

HOST_TEST(helper_docker, a_cgroup_parent_is_the_service_accounts_and_only_for_a_trusted_image) {
  use_engine();
  const SpareCgroup services("services", kServiceUser, "direct");
  const SpareCgroup others("others", kServiceUser, "other");
  const SpareCgroup roots("roots", "root", "direct");
  const Helper helper;
  const auto beneath = [&](const SpareCgroup& cgroup, const char* image) {
    op::LaunchDocker request = launch_of(image);
    request.docker.cgroup_parent = cgroup.path().substr(unified_mount().size());
    return attempt(helper, request);
  };
  EXPECT_CONTAINS(beneath(roots, "trusted/app"), "is not a cgroup that the service account made");
  EXPECT_CONTAINS(beneath(others, "trusted/app"), "is not a cgroup that the service account made");
  EXPECT_CONTAINS(beneath(services, "other/app"), kReached);
  EXPECT_LACKS(calls(), "--cgroup-parent");
  EXPECT_CONTAINS(beneath(services, "trusted/app"), kReached);
  EXPECT_CONTAINS(calls(), "--cgroup-parent");
}

HOST_TEST(helper_docker, a_container_outside_the_nodemanagers_cgroup_has_its_ceilings) {
  use_engine();
  const YarnHierarchy hierarchy;
  YarnContainer container("true");
  write_file(hierarchy.add(container, "memory") + (is_hybrid() ? "/memory.limit_in_bytes" : "/memory.max"),
             "64M");
  write_file(hierarchy.add(container, "cpu") + (is_hybrid() ? "/cpu.cfs_quota_us" : "/cpu.max"), "50000");
  const Helper helper;
  for (const auto& [image, driver] : {std::pair{"other/app", "cgroupfs"}, {"trusted/app", "systemd"}}) {
    write_file(scratch("driver"), driver);
    write_file(scratch("calls"), "");
    op::LaunchDocker request = launch_of(image);
    request.launch.id = id_of(container.id);
    request.docker.cgroup_parent = text("/", YarnHierarchy::name(), "/", container.id);
    EXPECT_CONTAINS(attempt(helper, request), kReached);
    EXPECT_CONTAINS(calls(), "--memory=67108864 --memory-swap=-1 --cpu-period=100000 --cpu-quota=50000");
    EXPECT_LACKS(calls(), "--cgroup-parent");
  }
}

HOST_TEST(helper_docker, a_login_adds_nothing_else_to_the_clients_configuration) {
  use_engine();
  const Helper helper;
  EXPECT_CONTAINS(helper.ask(op::Docker{DockerVerb::kPull, "a.example/app", "", R"("}},"credsStore":"x)"}),
                  "not in base64");
  EXPECT_EQ(helper.ask(op::Docker{DockerVerb::kPull, "a.example/app", "", "YTpi"}), kAccepted);
  EXPECT_EQ(read_file(scratch("config")), R"({"auths":{"a.example":{"auth":"YTpi"}}})");
  EXPECT_EQ(list_directory(state_path("docker")), Words{});
}

HOST_TEST(helper_docker, mounts_only_what_the_user_can_reach_and_a_list_allows_once_links_are_resolved) {
  for (const char* name : {"listed", "unlisted"}) make_directory(scratch(name));
  make_directory(scratch("listed/locked"), "root", 0700);
  make_directory(scratch("listed/locked/open"));
  must(symlink("../unlisted", scratch("listed/link").c_str()), "symlink");
  use_engine("docker.allowed.ro-mounts=" + scratch("listed"));
  const Helper helper;
  EXPECT_CONTAINS(attempt(helper, launch_of("other/app", {{scratch("listed"), "/data"}})), kReached);
  EXPECT_LACKS(calls(), "/data");
  for (const auto& [source, answer] : {std::pair{"listed", kReached},
                                       {"unlisted", "is not in docker.allowed"},
                                       {"listed/link", "is not in docker.allowed"},
                                       {"listed/locked/open", "Permission denied"}}) {
    EXPECT_CONTAINS(attempt(helper, launch_of("trusted/app", {{scratch(source), "/data"}})), answer);
  }
}

HOST_TEST(helper_docker, a_directory_of_the_launch_needs_no_list_and_is_staged_read_only_without_setuid) {
  use_engine();
  make_directory(scratch("services"), kServiceUser);
  const Helper helper;
  op::LaunchDocker request = launch_of("other/app", {{scratch("services/work"), "/work,ro", true}});
  request.launch.directories = {{scratch("services/work")}};
  EXPECT_CONTAINS(attempt(helper, request), "no comma");
  request.docker.mounts[0].target = "/work";
  EXPECT_CONTAINS(helper.start(request), kReached);
  const std::string mounts = read_file("/proc/self/mountinfo");
  EXPECT_EQ(helper.ask(op::ReleaseDocker{request.launch.id}), kAccepted);
  EXPECT_CONTAINS(mounts, state_path("docker/direct/1") + " ro,nosuid");
}

HOST_TEST(helper_docker, matches_an_expression_only_once_it_is_the_cache_account) {
  use_engine("docker.allowed.ro-mounts=regex:volume_.*");
  const op::LaunchDocker request = launch_of("trusted/app", {{"volume_1", "/data"}});
  EXPECT_CONTAINS(attempt(Helper(), request), kReached);
  EXPECT_CONTAINS(attempt(Helper(), launch_of("trusted/app", {{"my_volume_1", "/data"}})), "is not in");
  const Helper stuck(kServiceUser, [] { make_ineffective(SYS_setresuid, uid_of("bobbin-cache")); });
  EXPECT_CONTAINS(attempt(stuck, request), "could not be matched");
}

HOST_TEST(helper_docker, opens_the_output_files_as_the_user) {
  use_engine();
  make_directory(scratch("roots"));
  op::LaunchDocker request = launch_of("trusted/app");
  request.output_dir = scratch("roots");
  EXPECT_CONTAINS(attempt(Helper(), request), "Permission denied");
  EXPECT_EQ(list_directory(scratch("roots")), Words{});
}

HOST_TEST(helper_docker, loads_only_a_file_that_the_user_can_read_and_only_through_the_cache_account) {
  use_engine();
  write_file(scratch("secret"), "root's", 0600);
  write_file(scratch("archive"), "not an image");
  const Descriptor null = open_path("/dev/null", O_RDWR);
  const auto load = [&](const Helper& helper, const char* name) {
    return helper.ask(op::LoadImage{"alice", scratch(name)},
                      std::vector<int>(op::StartWorker::kCount, null.get()));
  };
  const Helper helper;
  EXPECT_CONTAINS(load(helper, "secret"), "Permission denied");
  EXPECT_CONTAINS(load(helper, ""), "not a regular file");
  EXPECT_EQ(load(helper, "archive"), kAccepted);
  EXPECT_EQ(calls() + read_file(scratch("loaded")), "load --quiet\n");
  const Helper stuck(kServiceUser, [] { make_ineffective(SYS_setresuid, uid_of("bobbin-cache")); });
  EXPECT_CONTAINS(load(stuck, "archive"), "after becoming 'bobbin-cache'");
  configure("banned.users=alice");
  EXPECT_CONTAINS(load(helper, "archive"), "banned");
}

HOST_TEST(helper_docker, a_shell_needs_its_setting_and_a_permitted_user_and_is_not_relayed_by_root) {
  use_engine();
  const Helper helper;
  EXPECT_CONTAINS(helper.start(launch_of("trusted/app")), kReached);
  EXPECT_CONTAINS(open_shell(helper), "feature.terminal.enabled");
  configure("feature.terminal.enabled=true");
  EXPECT_CONTAINS(open_shell(helper), text("Uid:\t", uid_of(kServiceUser), "\t", uid_of(kServiceUser)));
  configure("banned.users=alice");
  EXPECT_CONTAINS(open_shell(helper), "banned");
  EXPECT_EQ(helper.ask(op::ReleaseDocker{id_of("direct")}), kAccepted);
}

HOST_TEST(helper_docker, neither_kind_of_container_passes_for_the_other) {
  use_engine();
  configure("feature.terminal.enabled=true");
  const Helper helper;
  EXPECT(is_alive(helper.start_ready(launch_as("alice"))));
  EXPECT_CONTAINS(open_shell(helper), "not a Docker container");
  EXPECT_CONTAINS(helper.ask(op::ReleaseDocker{id_of("direct")}), "not a Docker container");
  helper.end();
  EXPECT_CONTAINS(helper.start(launch_of("trusted/app")), kReached);
  EXPECT_CONTAINS(helper.ask(op::Release{id_of("direct")}), "a release of its own");
  EXPECT_EQ(helper.ask(op::ReleaseDocker{id_of("direct")}), kAccepted);
}

}  // namespace
}  // namespace bobbin::test::direct
