// Containers that Docker's engine starts.
#include "executor/daemon/plans/docker_request.h"
#include "executor/daemon/runtime/runtime.h"

namespace bobbin::daemon {
namespace {

constexpr int kEngineTries = 50;

const DockerOptions& options_of(const Container& container) {
  static const DockerOptions kNone;
  const auto& nodemanager = container.spec.nodemanager;
  return nodemanager && nodemanager->docker ? nodemanager->docker->options : kNone;
}

// The engine learns of an exit a moment after the cgroup has emptied.
void ask_engine(Loop& loop, HelperLink& helper, const ContainerId& id,
                const std::function<void(std::optional<int>)>& found, int tries_left) {
  helper.ask(op::Docker{DockerVerb::kExitCode, id.str()}, {},
             [=, &loop, &helper](const Result<Reply>& reply) {
               const auto words = split(reply ? reply->output : "", ' ');
               if (words.size() == 2 && words[0] == "exited") return found(parse_number<uint8_t>(words[1]));
               if (tries_left == 0 || failed_with(reply, ENOENT)) return found(std::nullopt);
               run_after(loop, std::chrono::milliseconds(200),
                         [=, &loop, &helper] { ask_engine(loop, helper, id, found, tries_left - 1); });
             });
}

class DockerRuntime : public Runtime {
  Operation launch(const Container& container) const override { return docker_request(container); }

  JobPlan plan(const Container& container) const override { return docker_plan(container); }

  Operation signal(const Container& container, int number) const override {
    const pid_t leader = container.record.attempt.pid;
    if (options_of(container).is_waiver()) return op::SignalDocker{container.id, leader, number};
    return op::Signal{container.id, leader, number};
  }

  Operation release(const Container& container) const override { return op::ReleaseDocker{container.id}; }

  Result<cgroups::Placement> cgroups_of(const Container& container,
                                        const cgroups::Layout& layout) const override {
    return cgroups::place_in_engines(layout, container.record.attempt.engine_cgroups);
  }

  // The engine's cgroups are in no one's way, unless they lie in one that the NodeManager will now remove.
  bool cgroups_are_apart(const Container& container) const override {
    return options_of(container).cgroup_parent.empty();
  }

  // What the engine could not start was not prepared. What the helper would not is refused.
  std::optional<Ending> explain_refusal(const Error& error) const override {
    if (error.cause != Cause::kOther) return std::nullopt;
    return Ending{.exit_status = kStatusNotPrepared,
                  .diagnostic = error.message,
                  .image_is_gone = error.number == kImageIsGone};
  }

  void find_lost_status(Loop& loop, HelperLink& helper, const ContainerId& id,
                        const std::function<void(std::optional<int>)>& found) const override {
    ask_engine(loop, helper, id, found, kEngineTries);
  }
};

}  // namespace

const Runtime& docker_runtime() {
  static const DockerRuntime kRuntime;
  return kRuntime;
}

}  // namespace bobbin::daemon
