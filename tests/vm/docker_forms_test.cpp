// container-executor's Docker forms, against a real engine.
#include "tests/system/harness/docker.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

using Keys = std::map<std::string, std::string>;

std::string command_file(const Keys& keys) {
  static int count = 0;
  std::string content = "[docker-command-execution]\n";
  for (const auto& [key, value] : keys)
    content.append("  ").append(key).append("=").append(value).append("\n");
  return write_private("docker." + std::to_string(++count), content);
}

Outcome run_docker(Keys keys) {
  keys.emplace("name", yarn_id());
  return run(executor({"--run-docker", command_file(keys)}));
}

Outcome docker_status() {
  return run(executor({"--inspect-docker-container", "--format={{.State.Status}}", yarn_id()}));
}

// As Hadoop writes it, but for `keys`.
Command launch(const YarnContainer& container, Keys keys) {
  keys.insert({{"docker-command", "run"},
               {"name", container.id},
               {"image", "trusted/app"},
               {"net", "host"},
               {"detach", "true"},
               {"user", std::to_string(uid_of("alice")) + ":" + std::to_string(gid_of("alice"))},
               {"cap-drop", "ALL"},
               {"workdir", container.work_dir},
               {"launch-command", "sh," + container.work_dir + "/launch_container.sh"},
               {"mounts", application_cache(2) + ":" + application_cache(2) + ":rw"}});
  Words arguments = container.arguments();
  arguments[2] = "4";
  arguments.back() = command_file(keys);
  return executor(arguments);
}

void use_trusted_image(const std::string& more = "") {
  use_docker(
      more +
      "\ndocker.trusted.registries=trusted\ndocker.allowed.networks=host\ndocker.allowed.capabilities=CHOWN\n"
      "docker.allowed.devices=/dev/kmsg\ndocker.allowed.rw-mounts=" +
      local_dir(2) + "\ndocker.allowed.ro-mounts=regex:/etc/(passwd|shadow)");
  docker({"load", "-i", make_image("trusted", "trusted/app:latest")});
}

VM_TEST(docker_forms, a_container_is_launched_inspected_entered_stopped_and_relaunched) {
  configure("feature.terminal.enabled=true");
  use_trusted_image();
  const YarnHierarchy hierarchy;
  YarnContainer container(
      "trap 'exit 5' USR1; [ -e again ] && exit 6; touch again; id -un; ls /dev/log2; grep CapBnd "
      "/proc/self/status; sleep 1000 & wait");
  const std::string cgroup = hierarchy.add(container, "memory");
  Process first(
      launch(container, {{"cgroup-parent", "/" + YarnHierarchy::name() + "/" + container.id},
                         {"cap-add", "CHOWN"},
                         {"devices", "/dev/kmsg:/dev/log2"},
                         {"mounts", application_cache(2) + ":" + application_cache(2) +
                                        ":rw,/etc/passwd:/etc/passwd:ro,/etc/passwd:/etc/passwd:ro"}}));
  first.wait_for_output("CapBnd");
  EXPECT_EQ(first.out(), "alice\n/dev/log2\nCapBnd:\t0000000000000001\n");
  EXPECT(status_of(container.id)["cgroup"].text().starts_with(cgroup + "/"));
  EXPECT_CONTAINS(read_file(proc(container.pid(), "cgroup")), container.id);
  EXPECT_EQ(
      expect_ok(run_docker({{"docker-command", "inspect"}, {"format", "{{json .NetworkSettings.Ports}}"}})),
      "{}\n");

  Process shell(executor({"--exec-container", command_file({{"docker-command", "exec"},
                                                            {"name", container.id},
                                                            {"launch-command", "/bin/sh,-i"}})}));
  shell.wait_for_output("$ ");
  shell.write_input("echo $(cat /who) $(id -un); exit 4\n");
  shell.wait_for_output("trusted alice");
  expect_exit(shell.finish(), 4);

  expect_ok(cli({"pause", "--nodemanager", container.id}));
  EXPECT_EQ(expect_ok(run_docker(
                {{"docker-command", "inspect"}, {"format", "{{.State.Status}},{{.Config.StopSignal}}"}})),
            "running,SIGUSR1\n");
  expect_ok(run_docker({{"docker-command", "kill"}, {"signal", "SIGUSR1"}}));
  expect_exit(first.finish(), 5);
  EXPECT_EQ(container.exit_code() + " " + expect_ok(docker_status()), "5 exited\n");
  EXPECT_EQ(subdirectories(cgroup), Words{});

  container.delete_launch_files();
  expect_exit(run(launch(container, {{"docker-command", "start"}})), 6);
  expect_ok(run(executor({"--remove-docker-container", YarnHierarchy::name(), container.id})));
  EXPECT_EQ(docker({"ps", "--all", "--quiet"}), "");
  docker({"rmi", "trusted/app"});
}

VM_TEST(docker_forms, each_allow_list_refuses_what_it_should) {
  use_trusted_image();
  make_directory(local_dir(2) + "-sibling", "alice");
  expect_ok(run({{"ln", "-s", "/etc", local_dir(2) + "/link"}}));
  make_directory(local_dir(2) + "/bobs", "bob", 0700);
  const YarnContainer container("true");
  const std::vector<std::pair<Keys, std::string>> cases = {
      {{{"privileged", "true"}}, "privileged-containers.enabled"},
      {{{"cap-add", "CHOWN,SYS_ADMIN"}}, "'SYS_ADMIN'"},
      {{{"net", "bridge"}}, "allowed.networks"},
      {{{"devices", "/dev/vda:/dev/vda"}}, "allowed.devices"},
      {{{"mounts", local_dir(2) + "-sibling:/x:rw"}}, "allowed.rw-mounts"},
      {{{"mounts", local_dir(2) + "/link:/x:ro"}}, "'/etc' is not in"},
      {{{"mounts", "/etc/passwd-:/x:ro"}}, "allowed.ro-mounts"},
      {{{"mounts", local_dir(2) + "/bobs/inner:/x:ro"}}, "Permission denied"},
      {{{"user", "0:0"}}, "is not alice"},
      {{{"cgroup-parent", "/" + cgroup_parent() + "/monitors"}}, "cgroup-parent"}};
  for (const auto& [keys, cause] : cases) {
    expect_failure(run(launch(container, keys)), 29, {cause});
    container.delete_launch_files();
  }
  EXPECT(!contains(read_file(scratch("engine-calls")), "run"));
  docker({"rmi", "trusted/app"});
}

VM_TEST(docker_forms, service_mode_is_a_waiver_that_gives_the_image_its_own_user_and_pid_1) {
  use_trusted_image("docker.service-mode.enabled=true");
  const YarnContainer container("");
  const Keys keys = {{"service-mode", "true"},
                     {"use-entry-point", "true"},
                     {"mounts", ""},
                     {"workdir", ""},
                     {"environ", write_private("environment", "A=b=c\n")},
                     {"launch-command", "sh,-c,echo $$ $(id -u) $A; exit 8"}};
  expect_exit(run(launch(container, keys)), 8);
  EVENTUALLY_EQ(container.exit_code(), "8");
  EXPECT_EQ(read_file(log_root() + "/" + kApplication + "/" + container.id + "/stdout.txt"), "1 0 b=c\n");
  EXPECT_CONTAINS(expect_ok(cli({"doctor", "--quick"})), "can become root");
  expect_ok(run_docker({{"docker-command", "rm"}}));
  docker({"rmi", "trusted/app"});
}

VM_TEST(docker_forms, a_container_that_hadoops_executor_started_is_stopped_and_removed) {
  use_trusted_image();
  docker({"run", "--detach", "--network=none", "--name", yarn_id(), "trusted/app", "sleep", "1000"});
  EXPECT_EQ(expect_ok(docker_status()), "running\n");
  expect_ok(run_docker({{"docker-command", "kill"}, {"signal", "KILL"}}));
  expect_ok(run(executor({"--remove-docker-container", yarn_id()})));
  expect_failure(docker_status(), 1, {"No such container"});
  expect_failure(run_docker({{"docker-command", "rm"}, {"name", "operators-own"}}), 29,
                 {"invalid container id"});
  expect_failure(run_docker({{"docker-command", "load"}, {"image", scratch("trusted.tar")}}), 29, {"'load'"});
  expect_failure(
      run_docker(
          {{"docker-command", "volume"}, {"sub-command", "create"}, {"volume", "v"}, {"driver", "local"}}),
      29, {"volume-drivers"});
  docker({"rmi", "trusted/app"});
}

// These need no engine.

TEST(docker_forms, a_wrong_expression_or_a_disabled_module_gives_155) {
  const std::string resource = "app.tar=" + source_file("app.tar", "");
  for (const auto& [expression, cause] :
       Keys{{"(", "is not valid"}, {"app", "matches the whole name of no resource"}}) {
    const Outcome outcome = run_job({"true"}, {"--resource", resource, "--image-file", expression});
    expect_exit(outcome, 155);
    EXPECT_CONTAINS(outcome.err, cause);
  }
  const Outcome disabled = run_job({"true"}, {"--image", "app"});
  expect_exit(disabled, 155);
  EXPECT_CONTAINS(disabled.err, "module.enabled=true");
  expect_refusal(run_job({"true"}, {"--image", "app", "--movable"}), {"cannot be checkpointed"});
  daemon_pid();
  expect_refusal(cli({"images"}, "alice"), {"root"});
}

TEST(docker_forms, a_terminal_opens_in_a_plain_containers_work_directory) {
  configure("feature.terminal.enabled=true");
  const std::string file = write_private(
      "exec",
      "[command-execution]\n  command=exec\n  user=alice\n  workdir=/usr\n  launch-command=/bin/sh,-i\n");
  Process shell(executor({"--exec-container", file}));
  shell.write_input("echo $(id -un) $(pwd) $(: </dev/tty && echo terminal); exit 4\n");
  shell.wait_for_output("alice /usr terminal");
  expect_exit(shell.finish(), 4);
}

}  // namespace
}  // namespace bobbin::test
