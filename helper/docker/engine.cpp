#include "helper/docker/engine.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/operations.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/trusted_path.h"
#include "helper/module/labels.h"

namespace bobbin::helper {
namespace {

Result<std::string> contents(const Fd& file) {
  std::string bytes = TRY(context(read_from_start(file, kMaxOutputBytes), "its output"));
  std::erase(bytes, '\0');
  return bytes;
}

Failure refusal(std::string_view said) {
  constexpr size_t kMostShown = 1000;
  const auto says = [&](std::string_view words) { return said.find(words) != std::string::npos; };
  // The client's exit status is 1 for nearly everything, so this is the one place that reads its words.
  int number = says("onflict") ? EBUSY : 0;
  if (says("o such image") || says("o such container")) number = ENOENT;
  const std::string message = join(split(said, '\n'), " ").substr(0, kMostShown);
  return Failure(Error{message.empty() ? "it failed, and said nothing" : printable(message), number});
}

}  // namespace

Result<Engine> Engine::open() {
  Config config = TRY(Config::load());
  std::string binary = config.get(kDockerSection, "docker.binary").value_or("/usr/bin/docker");
  if (const auto trusted = open_trusted(binary, O_PATH); !trusted)
    return fail("docker.binary: ", trusted.error().message);
  return Engine(std::move(config), std::move(binary));
}

// Every name on the way to the binary is root's alone, so it is safe to run by its path, as a script needs.
Result<pid_t> Engine::start(const Words& arguments, const std::vector<int>& streams) const {
  Words words = {binary_};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Words environment = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"};
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child != 0) return child;
  umask(022);
  bool ready = labels::enter(labels::kDockerClient) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
  for (int stream = 0; stream < 3; ++stream) ready = ready && dup2(streams.at(stream), stream) >= 0;
  if (ready && close_range(3, ~0U, 0) == 0)
    execve(binary_.c_str(), c_strings(words).data(), c_strings(environment).data());
  _exit(127);
}

Result<std::string> Engine::run_within(const Words& arguments, Fd input, std::string_view key,
                                       uint32_t fallback_ms) const {
  const uint32_t limit = std::min<uint32_t>(TRY(config_.number(kBobbinSection, key, fallback_ms)), INT32_MAX);
  const Fd out = TRY(make_memory_file());
  const Fd err = TRY(make_memory_file());
  const pid_t child = TRY(start(arguments, {input ? input.get() : STDIN_FILENO, out.get(), err.get()}));
  input.close();
  const Fd process = TRY(open_pidfd(child));
  pollfd ended{process.get(), POLLIN, 0};
  const bool in_time = poll(&ended, 1, static_cast<int>(limit)) > 0;
  if (!in_time) kill(child, SIGKILL);
  const int status = TRY(wait_for_child(child));
  if (!in_time) return fail("the engine did not answer within ", limit, " ms (", key, ")");
  return status == 0 ? contents(out) : refusal(TRY(contents(err)));
}

Result<std::string> Engine::run(const Words& arguments) const {
  return context(run_within(arguments, {}, "docker.timeout.ms", 60'000), "docker ", arguments.front());
}

Result<std::string> Engine::run_long(const Words& arguments, Fd input) const {
  return context(run_within(arguments, std::move(input), "docker.load.timeout.ms", 1'800'000), "docker ",
                 arguments[arguments.front().starts_with('-') ? 1 : 0]);
}

Result<bool> Engine::has_name(const std::string& image) const {
  return trim(TRY(run({"image", "inspect", "--format={{len .RepoTags}} {{len .RepoDigests}}", image}))) !=
         "0 0";
}

std::string engine_name(const ContainerId& id, const std::string& cgroup_parent) {
  if (is_yarn_container_id(id.str())) return id.str();
  std::string name = text(cgroup_parent, "-", id);
  std::replace(name.begin(), name.end(), '/', '-');
  return name;
}

}  // namespace bobbin::helper
