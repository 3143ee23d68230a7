// The methods that change a container, which only root and the service account may call.
#include <csignal>

#include "common/clock.h"
#include "executor/daemon/methods/methods.h"

namespace bobbin::daemon {
namespace {

Verdict pause_verdict(const Container& container) {
  const State state = container.state();
  if (state == State::kPaused || (container.record.is_parked() && container.record.pause.by))
    return kSucceeded;
  if ((state == State::kKilling && !container.record.is_being_parked()) || state == State::kComplete)
    return fail(Cause::kState, "the container ended first");
  if (container.record.pause.by || state == State::kResuming) return std::nullopt;
  return container.effort.trouble ? Failure(*container.effort.trouble)
                                  : fail(Cause::kState, "the container was resumed meanwhile");
}

// A job may finish the instant that it is thawed.
Verdict resume_verdict(const Container& container) {
  if (container.state() == State::kResuming)
    return container.effort.trouble ? Verdict(Failure(*container.effort.trouble)) : std::nullopt;
  if (container.record.pause.by && container.state() != State::kKilling)
    return fail(Cause::kState, "the container was paused again meanwhile");
  return kSucceeded;
}

// One that a preemption had sent to disk comes back by a restore.
Verdict return_verdict(const Container& container) {
  const Record& record = container.record;
  if (record.pause.by || record.is_complete() || (record.has_started() && !record.is_being_parked()))
    return resume_verdict(container);
  if (record.state != State::kCheckpointed || record.moves->transit) return std::nullopt;
  if (!record.is_parked())
    return fail(Cause::kState, "it stays CHECKPOINTED: ",
                record.moves->report.failure.empty() ? record.diagnostics : record.moves->report.failure);
  return record.moves->checkpoint->saved_for == api::SavedFor::kShutdown ? kSucceeded : std::nullopt;
}

// The NodeManager counts a container as running before it has called the executor. Says whether that is the
// case.
Result<bool> note_ahead_of_launch(Node& node, const Call& call, const auto& asked, bool paused) {
  const ContainerId id = TRY(ContainerId::parse(asked.id));
  const ContainerPtr container = node.core.registry.find(id);
  if (!asked.nodemanager || (container && !container->is_complete())) return false;
  TRY(paused ? node.core.store.add_early_pause(id, now_ms()) : node.core.store.erase_early_pause(id));
  call.reply(json::from(api::ContainerReply{}));
  return true;
}

// A NodeManager can pause a container before it has told of the demotion, so its word on the type counts.
Result<> check_pausable(Node& node, const ContainerPtr& container, const auto& asked) {
  if (asked.nodemanager && !container->spec.nodemanager)
    return fail(Cause::kState, "no NodeManager launched this container");
  if (container->update) return fail(Cause::kState, "an update is under way");
  if (container->is_opportunistic()) return {};
  if (!asked.nodemanager)
    return fail(Cause::kState, "the container is GUARANTEED, and only an opportunistic one is ever paused: ",
                container->spec.nodemanager
                    ? "YARN demotes and pauses it when another queue wants its room (see `bobbin settings`)"
                    : text("demote it with `bobbin update ", container->id, " --opportunistic`"));
  return node.yarn_allocations.set(container, ExecutionType::kOpportunistic, container->spec.limits);
}

Result<> begin_pause(Node& node, const ContainerPtr& container, const api::PauseParameters& asked) {
  TRY(check_pausable(node, container, asked));
  if (asked.swap_out && !node.core.settings.reclaim) return fail(Cause::kState, "pause.reclaim is off");
  // A NodeManager may pause a container once more while it takes in that container's own promotion.
  if (asked.preempted_for && *asked.preempted_for != container->id.str()) {
    const ContainerId winner = TRY(ContainerId::parse(*asked.preempted_for));
    const std::string application = container->yarn_application();
    note_preemption(node.driver, container, winner,
                    !application.empty() && application == yarn_application_of(winner.str()));
  }
  TRY(node.driver.request(
      container, event::Pause{asked.nodemanager ? api::PausedBy::kNodeManager : api::PausedBy::kOperator}));
  if (asked.swap_out) node.paused_memory.push_out(container);
  return {};
}

Result<> pause(Node& node, const Call& call, const api::PauseParameters& asked) {
  if (TRY(note_ahead_of_launch(node, call, asked, true))) return {};
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  TRY(context(begin_pause(node, container, asked), "pause ", container->id));
  answer_when(node, call, container, "pause", [container] { return pause_verdict(*container); });
  return {};
}

Result<> resume(Node& node, const Call& call, const api::ResumeParameters& asked) {
  if (TRY(note_ahead_of_launch(node, call, asked, false))) return {};
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  if (!asked.nodemanager) TRY(context(check_pausable(node, container, asked), "resume ", container->id));
  // The plug-in resumes whatever the NodeManager recovers as running, which must not undo an operator's
  // pause.
  if (asked.nodemanager && container->record.pause.by == api::PausedBy::kOperator) {
    reply_with(node, call, *container);
    return {};
  }
  if (container->record.pause.by) note_request(call, *container, "a resume");
  const bool awaits_restore =
      !asked.nodemanager && (container->record.is_parked() || container->record.is_being_parked());
  TRY(context(node.scheduler.resume(container), "resume ", container->id));
  answer_when(node, call, container, "resume",
              [=] { return awaits_restore ? return_verdict(*container) : resume_verdict(*container); });
  return {};
}

event::Kill on_request(const Node& node, const Container& container, bool force) {
  // The NodeManager writes its own diagnostics, and shows the job's user whatever the executor adds.
  return {force ? std::chrono::milliseconds(0) : node.core.settings.kill_grace,
          container.terms.explains_its_end ? "killed on request" : ""};
}

Result<> kill(Node& node, const Call& call, const api::KillParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  note_request(call, *container, "a kill");
  node.driver.tell(container, on_request(node, *container, asked.force));
  answer_when(node, call, container, "kill",
              [container, detach = asked.detach] { return detach ? kSucceeded : has_ended(*container); });
  return {};
}

Result<> signal(Node& node, const Call& call, const api::SignalParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  return context(signal_container(node, call, container, asked.signal), "signal ", container->id);
}

Result<> update(Node& node, const Call& call, const api::UpdateParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  auto answer = [&node, call, container](const Result<>& outcome) {
    if (!outcome) return call.refuse(context(outcome, "update ", container->id).error());
    answer_when(node, call, container, "update", [container] {
      return container->state() == State::kResuming ? resume_verdict(*container) : kSucceeded;
    });
  };
  return context(node.scheduler.updater().update(container, asked, answer), "update ", container->id);
}

Result<> remove(Node& node, const Call& call, const api::IdParameters& asked) {
  const ContainerPtr container = TRY(find_visible(node, call, asked.id));
  TRY(context(node.removal.remove(container), "remove ", container->id));
  answer_when(node, call, container, "remove", [container]() -> Verdict {
    if (container->effort.trouble) return Failure(*container->effort.trouble);
    return container->erased ? kSucceeded : std::nullopt;
  });
  return {};
}

// A signal would reach no process, or one whose memory has been saved without it.
bool is_out_of_reach(const Container& container) {
  return container.record.is_waiting() || container.state() == State::kCheckpointed ||
         (container.state() == State::kRelocating && container.record.move_step() != Step::kCopying);
}

// A job that is frozen, or not yet there, cannot act on a signal that is meant to end it.
bool means_the_end(const Container& container, int number) {
  const State state = container.state();
  if (is_out_of_reach(container) || state == State::kReinitializing)
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
  return (number == SIGTERM || number == SIGINT) &&
         (state == State::kPausing || state == State::kPaused || container.record.pause.by);
}

void send_once_started(Node& node, const Call& call, const ContainerPtr& container, int number) {
  wait_on(container, [&node, call, container, number] {
    if (container->is_complete()) reply_with(node, call, *container);
    if (container->is_complete() || !container->record.has_started()) return container->is_complete();
    node.jobs.signal(*container, number, [&node, call, container](const Result<>& sent) {
      // With its leader gone, the job is as good as ended.
      const bool ended = failed_with(sent, ESRCH) || container->is_complete();
      sent || ended ? reply_with(node, call, *container)
                    : call.refuse(context(sent, "signal ", container->id).error());
    });
    return true;
  });
}

}  // namespace

Result<> signal_container(Node& node, const Call& call, const ContainerPtr& container, int number) {
  if (number < 0 || number >= NSIG) return fail(Cause::kInvalid, "the signal must be from 0 to ", NSIG - 1);
  if (number == SIGSTOP) return fail(Cause::kInvalid, "an init cannot pass on STOP: use `bobbin pause`");
  if (container->is_complete()) return fail(Cause::kState, "the container is COMPLETE");
  if (number != 0 && number != SIGWINCH) note_request(call, *container, text("signal ", number));
  if (number == SIGTERM && container->spec.nodemanager) container->told_to_end = true;
  if (number == SIGKILL || means_the_end(*container, number)) {
    node.driver.tell(container, on_request(node, *container, number == SIGKILL));
  } else if (number != 0 && is_out_of_reach(*container)) {
    return fail(Cause::kState, "the container is ", name_of(container->state()));
  } else if (number != 0) {
    // A new version that is told to end has not failed.
    if (number == SIGTERM || number == SIGINT) node.driver.tell(container, event::EndProbation{});
    send_once_started(node, call, container, number);
    return {};
  }
  reply_with(node, call, *container);
  return {};
}

void add_control_methods(Server& server, Node& node) {
  add_method(server, node, containers_method("Pause"), Access::kManagers, pause);
  add_method(server, node, containers_method("Resume"), Access::kManagers, resume);
  add_method(server, node, containers_method("Kill"), Access::kManagers, kill);
  add_method(server, node, containers_method("Signal"), Access::kManagers, signal);
  add_method(server, node, containers_method("Update"), Access::kManagers, update);
  add_method(server, node, containers_method("Remove"), Access::kManagers, remove);
}

}  // namespace bobbin::daemon
