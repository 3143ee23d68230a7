#include "executor/service/spawn.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <thread>

#include "common/process.h"
#include "common/start_signal.h"
#include "executor/files/program.h"

namespace bobbin::service {
namespace {

constexpr uint32_t kChildrenPerThread = 16;
constexpr uint32_t kMaxThreads = 8;

constexpr size_t kStackBytes = 64 << 10;

struct Fault {
  const char* action = nullptr;
  const char* object = "";
  int number = 0;
};

// All that a new process needs, made beforehand: it shares the service's memory, and may not allocate.
struct Plan {
  std::vector<std::string> cgroups;
  std::span<const Output> outputs;
  const char* work_dir = nullptr;
  const char* program = nullptr;
  char* const* arguments = nullptr;
  char* const* environment = nullptr;
  Fault fault;
};

constexpr const char* kExecute = "execute ";

// Returns only on failure.
Fault become_child(const Plan& plan) {
  if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0) return {"close descriptors", "", errno};
  setpgid(0, 0);
  for (const std::string& path : plan.cgroups) {
    const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (file < 0 || write(file, "0", 1) < 0) return {"enter the cgroup ", path.c_str(), errno};
    close(file);
  }
  for (const auto& [number, path] : plan.outputs) {
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0640);
    if (file < 0 || dup2(file, number) < 0) return {"open ", path.c_str(), errno};
    if (file != number) close(file);
  }
  if (chdir(plan.work_dir) < 0) return {"enter ", plan.work_dir, errno};
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve(plan.program, plan.arguments, plan.environment);
  return {kExecute, plan.arguments[0], errno};
}

// Copying the page tables, or the descriptors of thousands of children, would cost more than all the rest.
pid_t start(Plan& plan) {
  alignas(16) std::array<char, kStackBytes> stack;
  const auto run = [](void* given) {
    auto& own = *static_cast<Plan*>(given);
    own.fault = become_child(own);
    return int{kStatusCannotExecute};
  };
  const pid_t child =
      clone(run, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &plan);
  if (child < 0) plan.fault = {"fork", "", errno};
  return std::max(child, 0);
}

std::map<std::string, std::string> by_name(const std::vector<std::string>& variables) {
  std::map<std::string, std::string> named;
  for (const std::string& each : variables) named[each.substr(0, each.find('='))] = each;
  return named;
}

// A child that looked into its own /proc directory would be slower to reap.
std::string through_the_service(const std::string& path) {
  constexpr std::string_view kSelf = "/proc/self";
  return path.starts_with(kSelf) ? text("/proc/", getpid(), path.substr(kSelf.size())) : path;
}

class Spawner {
 public:
  Spawner(const api::LaunchChildContainer& launch, const Variables& variables, const Outputs& outputs)
      : launch_(launch), variables_(variables), outputs_(outputs), arguments_(c_strings(launch.command)) {
    auto named = by_name(variables.shared);
    for (const auto& [name, variable] : by_name(variables.own(0))) named.erase(name);
    for (const auto& [name, variable] : named) shared_.push_back(variable);
    const std::string path = named.contains("PATH") ? named["PATH"].substr(sizeof "PATH") : "/usr/bin:/bin";
    program_ = find_program(launch.command.front(), path, launch.work_dir);
    spawned_.pids.resize(launch.count);
  }

  // A thread sleeps from each clone to its exec, so there are more threads than processors.
  Spawned run() {
    const uint32_t wanted =
        std::min({launch_.count / kChildrenPerThread, 2 * std::thread::hardware_concurrency(), kMaxThreads});
    std::vector<std::jthread> threads;
    try {
      while (threads.size() + 1 < wanted) threads.emplace_back([this] { work(); });
    } catch (const std::system_error&) {
      // At the limit on processes, the forks will say so.
    }
    work();
    threads.clear();
    return std::move(spawned_);
  }

 private:
  void work() {
    for (uint32_t index = next_++; index < launch_.count; index = next_++) start_one(index);
  }

  void start_one(uint32_t index) {
    const uint32_t child = launch_.first + index;
    const std::vector<std::string> own = variables_.own(index);
    std::vector<char*> environment = c_strings(shared_);
    environment.pop_back();
    for (char* each : c_strings(own)) environment.push_back(each);
    Plan plan{{},
              outputs_[index],
              launch_.work_dir.c_str(),
              program_.c_str(),
              arguments_.data(),
              environment.data()};
    for (const std::string& directory : launch_.cgroups)
      plan.cgroups.push_back(text(through_the_service(directory), "/", child, "/cgroup.procs"));
    spawned_.pids[index] = start(plan);
    if (plan.fault.action != nullptr) give_up(child, plan.fault);
  }

  void give_up(uint32_t child, const Fault& fault) {
    next_ = launch_.count;
    const std::lock_guard lock(mutex_);
    if (spawned_.failure_status != 0) return;
    spawned_.failure_status = fault.action != kExecute ? kStatusBobbinFailed
                              : fault.number == ENOENT ? kStatusNotFound
                                                       : kStatusCannotExecute;
    const auto why = spawned_.failure_status == kStatusNotFound
                         ? missing_interpreter(
                               program_.starts_with('/') ? program_ : text(launch_.work_dir, "/", program_))
                         : std::nullopt;
    spawned_.failure = text("child ", child, ": ", fault.action, fault.object, ": ",
                            why.value_or(std::strerror(fault.number)),
                            fault.number == EAGAIN ? " (the service is at its limit on processes)" : "");
  }

  const api::LaunchChildContainer& launch_;
  const Variables& variables_;
  const Outputs& outputs_;
  std::vector<char*> arguments_;
  std::vector<std::string> shared_;
  std::string program_;
  std::atomic<uint32_t> next_ = 0;
  std::mutex mutex_;
  Spawned spawned_;
};

}  // namespace

Spawned spawn_children(const api::LaunchChildContainer& launch, const Variables& variables,
                       const Outputs& outputs) {
  return Spawner(launch, variables, outputs).run();
}

}  // namespace bobbin::service
