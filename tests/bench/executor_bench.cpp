// container-executor as a NodeManager calls it. With $HADOOP_EXECUTOR, Hadoop's own (3.3 or later, built to
// read ../etc/hadoop) runs beside it, from a setuid copy that only the sandbox has.
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "common/process.h"
#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr const char* kService = "bobbin";
constexpr const char* kOurs = "/var/opt/bobbin/bin/container-executor";
constexpr const char* kHadoops = "/var/opt/bobbin/hadoop/bin/container-executor";
constexpr const char* kDisk = "/var/opt/bobbin/nodemanager";
constexpr const char* kApplication = "application_1700000000000_0001";
constexpr int kRounds = 300;
constexpr int kCpuRounds = 7;
constexpr int kCpuLaunches = 50;
constexpr int kDeleteRounds = 7;
constexpr int kDirectories = 100;
constexpr int kFilesInEach = 500;
constexpr std::chrono::milliseconds kPause(30);

Result<> shell(const std::string& script) { return run({"/bin/sh", "-ec", script}); }

// Ready to be started with no look-up inside the time that is taken.
class Invocation {
 public:
  Invocation(const char* user, Words command) : command_(std::move(command)) {
    if (const passwd* entry = getpwnam(user)) std::tie(uid_, gid_) = std::tie(entry->pw_uid, entry->pw_gid);
  }

  Result<pid_t> start() const {
    const Fd null = TRY(open_path("/dev/null", O_WRONLY));
    const auto arguments = c_strings(command_);
    const pid_t child = fork();
    if (child != 0) return check(child, "fork").map([&] { return child; });
    if (dup2(null.get(), STDOUT_FILENO) >= 0 && setgid(gid_) == 0 && setuid(uid_) == 0)
      execve(arguments[0], arguments.data(), &arguments.back());
    _exit(127);
  }

  Result<double> time() const {
    return timed([&]() -> Result<> { return wait_for_success(TRY(start()), join(command_, " ")); });
  }

 private:
  Words command_;
  uid_t uid_ = -1;
  gid_t gid_ = -1;
};

Result<> install_hadoops(const char* binary) {
  const std::string configuration = "/var/opt/bobbin/hadoop/etc/hadoop";
  TRY(run({"/usr/bin/install", "-D", "-o", "root", "-g", kService, "-m", "6050", binary, kHadoops}));
  TRY(shell("mkdir -p " + configuration));
  return write_file(configuration + "/container-executor.cfg",
                    text("yarn.nodemanager.linux-container-executor.group=", kService, "\n"));
}

// Returns the executors to time, Bobbin's first.
Result<Words> prepare_node() {
  TRY(shell(text("rm -rf ", kDisk, "; mkdir ", kDisk, "; cd ", kDisk, R"(
mkdir usercache nmPrivate logs
printf '#!/bin/bash\nexec /bin/true\n' >true.sh
printf '#!/bin/bash\nexec /bin/sleep 1000\n' >sleep.sh
chmod +x ./*.sh; echo tokens >nmPrivate/tokens; chown -R )",
                 kService, ": .")));
  const char* hadoops = std::getenv("HADOOP_EXECUTOR");
  if (hadoops == nullptr || *hadoops == '\0') return Words{kOurs};
  TRY(install_hadoops(hadoops));
  return Words{kOurs, kHadoops};
}

struct Launch {
  Invocation call;
  std::string pid_file;
};

Launch next_launch(const std::string& executor, const char* script) {
  static int launches = 100'000;
  const std::string id = text("container_1700000000000_0001_01_", ++launches);
  const std::string pid_file = text(kDisk, "/nmPrivate/", id, ".pid");
  const std::string work_dir = text(kDisk, "/usercache/", kUser, "/appcache/", kApplication, "/", id);
  return {
      {kService,
       {executor, kUser, kUser, "1", kApplication, id, work_dir, text(kDisk, "/", script),
        text(kDisk, "/nmPrivate/tokens"), "--http", pid_file, kDisk, text(kDisk, "/logs"), "cgroups=none"}},
      pid_file};
}

// `ms` holds the executors' figures, and then the floor's.
void print_race(const std::vector<double>& ms, std::string_view floor, double floor_goal = 0,
                double goal = 1) {
  const bool with_hadoops = ms.size() > 2;
  print_figure("container-executor", ms[0], "ms",
               ratio(ms[0], ms.back(), "floor", floor_goal) +
                   (with_hadoops ? "; " + ratio(ms[0], ms[1], "Hadoop's", goal) : ""));
  if (with_hadoops)
    print_figure("Hadoop's container-executor", ms[1], "ms", ratio(ms[1], ms.back(), "floor"));
  print_figure(text("floor: ", floor), ms.back(), "ms");
}

Result<double> time_launch(const std::string& executor) {
  const Launch launch = next_launch(executor, "true.sh");
  auto ms = launch.call.time();
  unlink(launch.pid_file.c_str());
  return ms;
}

// Of the callers and the daemon, which are in the sandbox's cgroup, and of the helper and the jobs, which are
// beside it. This program's own is left out.
Result<double> cpu_ms() {
  const std::string own = sandbox_cgroup();
  double total = -1000.0 * static_cast<double>(clock()) / CLOCKS_PER_SEC;
  for (const std::string& cgroup : {own, own.substr(0, own.rfind('.'))}) {
    const std::string figures = TRY(read_file(cgroup + "/cpu.stat"));
    const auto used = parse_number<int64_t>(keyed_line(figures, "usage_usec").value_or(""));
    if (!used) return fail(cgroup, " has no usage_usec");
    total += static_cast<double>(*used) / 1000;
  }
  return total;
}

Contender cpu_of(const Contender& launch) {
  return [launch]() -> Result<double> {
    const double before = TRY(cpu_ms());
    for (int done = 0; done < kCpuLaunches; ++done) TRY(launch());
    sleep(1);  // the daemon clears up
    return (TRY(cpu_ms()) - before) / kCpuLaunches;
  };
}

BENCHMARK(executor_launch) {
  std::vector<Contender> contenders;
  for (const std::string& executor : TRY(prepare_node()))
    contenders.emplace_back([executor] { return time_launch(executor); });
  contenders.emplace_back([] { return Invocation(kUser, {text(kDisk, "/true.sh")}).time(); });
  const auto ms = TRY(race(contenders, kRounds, kPause));
  print_title(text("A NodeManager's launch of a script that runs /bin/true: medians of ", kRounds));
  print_race(ms, "the script alone");
  for (Contender& each : contenders) each = cpu_of(each);
  const auto cpu = TRY(race(contenders, kCpuRounds, kPause));
  print_title(text("Its CPU time, clearing up included: medians of ", kCpuRounds, " times ", kCpuLaunches));
  print_race(cpu, "the script alone", 0, 1.2);
  return {};
}

BENCHMARK(executor_signal) {
  const Words executors = TRY(prepare_node());
  const Launch launch = next_launch(kOurs, "sleep.sh");
  const pid_t waiting = TRY(launch.call.start());
  TRY(wait_until("the pid file",
                 [&]() -> Result<bool> { return access(launch.pid_file.c_str(), F_OK) == 0; }));
  const std::string pid = TRY(read_file(launch.pid_file));
  auto send = [&](const std::string& executor, const char* signal) {
    return Invocation(kService, {executor, kUser, kUser, "2", pid, signal}).time();
  };
  std::vector<Contender> contenders;
  for (const std::string& executor : executors) contenders.emplace_back([&] { return send(executor, "0"); });
  contenders.emplace_back([&] { return Invocation(kUser, {"/bin/sh", "-c", "kill -0 " + pid}).time(); });
  const auto ms = TRY(race(contenders, kRounds, kPause));
  TRY(send(kOurs, "9"));
  if (wait_for_success(waiting, "the launch")) return fail("the job was not killed");
  unlink(launch.pid_file.c_str());
  print_title(text("Signal 0 to a running container: medians of ", kRounds));
  print_race(ms, "sh -c 'kill -0'");
  return {};
}

Result<> make_tree(const std::string& path) {
  TRY(shell("mkdir -p " + path));
  const Fd top = TRY(open_path(path, kDirectory));
  for (int directory = 0; directory < kDirectories; ++directory) {
    const Fd inner = TRY(make_beneath(top, text(directory), 0755));
    for (int file = 0; file < kFilesInEach; ++file)
      TRY(open_beneath(inner, text(file), O_WRONLY | O_CREAT, 0644));
  }
  TRY(shell(text("chown -R ", kUser, " ", split_path(path).parent)));
  return check(syncfs(top.get()), "sync");
}

Result<double> time_delete(const std::string& tree, const Invocation& call) {
  TRY(make_tree(tree));
  const double ms = TRY(call.time());
  if (access(tree.c_str(), F_OK) == 0) return fail(tree, " is still there");
  return ms;
}

BENCHMARK(executor_delete) {
  const std::string tree = text(kDisk, "/usercache/", kUser, "/tree");
  std::vector<Contender> contenders;
  for (const std::string& executor : TRY(prepare_node()))
    contenders.emplace_back([=] {
      return time_delete(tree, {kService, {executor, kUser, kUser, "3", tree}});
    });
  contenders.emplace_back([&] { return time_delete(tree, {kUser, {"/bin/rm", "-rf", tree}}); });
  const auto ms = TRY(race(contenders, kDeleteRounds, kPause));
  print_title(text("Delete ", kDirectories * kFilesInEach, " files: medians of ", kDeleteRounds));
  print_race(ms, "rm -rf", 1.1);
  return {};
}

}  // namespace
}  // namespace bobbin::bench
