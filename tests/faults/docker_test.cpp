// Faults in the operations on Docker. The engine and its client are not traced.
#include <fcntl.h>

#include <csignal>

#include "tests/faults/own_helper.h"
#include "tests/faults/sleeper.h"
#include "tests/system/harness/docker.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

// Gives the options that run an image, which is removed at the end.
class Image {
 public:
  Image() {
    use_docker();
    options_ = from_archive(make_image("faults"));
  }
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image() { cli({"images", "prune"}); }

  [[nodiscard]] const Words& options() const { return options_; }

 private:
  Words options_;
};

void expect_no_container() { EVENTUALLY_EQ(docker({"ps", "--all", "--quiet"}), ""); }

VM_FAULT_TEST(docker_launch, "LaunchDocker") {
  const Image image;
  sweep.each([&](Trial& trial) {
    play_launch(trial, image.options(), as_isolated_alice());
    expect_no_container();
  });
}

VM_FAULT_TEST(docker_release, "ReleaseDocker") {
  const Image image;
  sweep.each([&](Trial& trial) {
    const long pid = start_sleeper(image.options());
    trial.arm();
    end_sleeper(pid);
    remove_job();
    expect_no_container();
  });
}

VM_FAULT_TEST(docker_load, "LoadImage") {
  const Image image;
  const std::string before = docker({"images", "--all", "--quiet"});
  sweep.each([&](Trial& trial) {
    const Outcome outcome = trial.run_armed(job({"cat", "/who"}, image.options()));
    EXPECT_EQ(outcome.out, trial.succeeded(outcome) ? "faults\n" : "");
    EVENTUALLY_EQ((cli({"images", "prune"}), docker({"images", "--all", "--quiet"})), before);
  });
}

VM_FAULT_TEST(docker_command, "Docker") {
  const Image image;
  expect_ok(run_job({"true"}, image.options()));
  sweep.each([](Trial& trial) {
    const auto reply = ask_own_helper(trial, op::Docker{DockerVerb::kListImages});
    if (reply && !reply->error) return trial.expect_same("the list", split(reply->output));
    EXPECT(trial.has_struck());
  });
}

// Only a NodeManager's launch can ask for service mode.
VM_FAULT_TEST(docker_signal_by_root, "SignalDocker") {
  use_docker("docker.service-mode.enabled=true\ndocker.trusted.registries=trusted");
  docker({"load", "-i", make_image("trusted", "trusted/app:latest")});
  sweep.each([](Trial& trial) {
    const YarnContainer container("");
    Words arguments = container.arguments();
    arguments[2] = "4";
    arguments.back() = write_private(
        "command",
        text("[docker-command-execution]\ndocker-command=run\nname=", container.id,
             "\nimage=trusted/app\nnet=none\nuser=alice\nservice-mode=true\nuse-entry-point=true\n",
             "launch-command=sh,-c,trap 'exit 5' USR1; echo ready; sleep 1000 & wait\n"));
    Process launch(executor(arguments));
    EVENTUALLY(
        exists(container.pid_file) &&
        contains(read_file(text(log_root(), "/", kApplication, "/", container.id, "/stdout.txt")), "ready"));
    if (!trial.succeeded(trial.run_armed({{"bobbin", "kill", container.id, "--signal", "USR1"}})))
      kill(static_cast<pid_t>(container.pid()), SIGUSR1);
    expect_exit(launch.finish(), 5);
    remove_job(container.id);
    expect_ok(run({{"rm", "-rf", local_dir(1), local_dir(2), log_root(1), log_root(2)}}));
    expect_no_container();
  });
  docker({"rmi", "trusted/app"});
}

// The shell writes who it is to a file, so that this shows even if its terminal is cut.
void play_shell(Trial& trial) {
  const FdPair input = make_pipe().value();
  EXPECT(write_all(input.second.get(), "id -u >/bobbin/work/who; exit 4\n").has_value());
  const Descriptor output = test::open_path("/dev/null", O_WRONLY);
  const auto reply = ask_own_helper(trial, op::DockerShell{ContainerId::parse("job").value(), Shell::kSh},
                                    {input.first.get(), output.get()});
  const std::string who = read_file(in_work_dir("job", "who"));
  const bool finished = reply && !reply->error && reply->value == 4;
  EXPECT(finished || trial.has_struck());
  if (finished || !who.empty()) EXPECT_EQ(who, show(uid_of("alice")) + "\n");
}

VM_FAULT_TEST(docker_shell, "DockerShell") {
  configure("feature.terminal.enabled=true");
  const Image image;
  sweep.each([&](Trial& trial) {
    const long pid = start_sleeper(image.options());
    play_shell(trial);
    end_sleeper(pid);
    remove_job();
  });
}

}  // namespace
}  // namespace bobbin::test
