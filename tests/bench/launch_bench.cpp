// Launch to exit of /bin/true, in PID, mount, IPC and UTS namespaces and a new cgroup.
#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/crun.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr int kRounds = 300;
constexpr const char* kTrue = "/bin/true";

// The system calls that any runtime must make: no mount, no change of user, no filter and no record.
Result<> launch_bare(const Fd& parent) {
  TRY(check(mkdirat(parent.get(), "job", 0755), "make a cgroup"));
  const Fd cgroup = TRY(open_beneath(parent, "job", kDirectory));
  clone_args arguments{};
  arguments.flags = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_INTO_CGROUP;
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = static_cast<unsigned>(cgroup.get());
  const long init = syscall(SYS_clone3, &arguments, sizeof arguments);
  if (init == 0) {
    execle(kJob, kJob, "init", kTrue, nullptr, nullptr);
    _exit(127);
  }
  TRY(check(init, "clone3"));
  TRY(wait_for_success(static_cast<pid_t>(init), "the floor's init"));
  return check(unlinkat(parent.get(), "job", AT_REMOVEDIR), "remove a cgroup");
}

Result<> launch_by_command() { return cli({"run", "--user", kUser, "--", kTrue}); }

Result<> launch_by_socket(const Daemon& daemon) {
  static int launches = 0;
  const Container container =
      TRY(daemon.call("Run", text(R"({"wait":true,"spec":{"auto_remove":true,"id":"launch-)", ++launches,
                                  R"(","user":")", kUser, R"(","command":[")", kTrue, R"("]}})")));
  if (container.state == "COMPLETE" && container.exit_status == 0) return {};
  return fail("the job is ", container.state, " with status ", container.exit_status);
}

BENCHMARK(launch) {
  const Daemon daemon = TRY(Daemon::connect());
  const Crun crun = TRY(Crun::prepare({kTrue}));
  const Fd parent = TRY(open_path(TRY(make_cgroup("floor")), kDirectory));
  const Contender by_command = [] { return timed(launch_by_command); };
  const Contender by_socket = [&] { return timed([&] { return launch_by_socket(daemon); }); };
  const Contender by_crun = [&] { return crun.time_run(); };
  const Contender bare = [&] { return timed([&] { return launch_bare(parent); }); };
  const auto ms = TRY(race({by_command, by_socket, by_crun, bare}, kRounds, std::chrono::milliseconds(3)));

  print_title(text("Launch to exit of /bin/true: medians of ", kRounds));
  print_figure("bobbin run", ms[0], "ms", ratio(ms[0], ms[2], "crun", 0.4));
  print_figure("Run over an open socket", ms[1], "ms", ratio(ms[1], ms[3], "floor", 2));
  print_figure("crun run", ms[2], "ms", ratio(ms[2], ms[3], "floor"));
  print_figure("floor: clone3, a cgroup and an init", ms[3], "ms");
  return {};
}

}  // namespace
}  // namespace bobbin::bench
