// Run: the one method that makes a container.
#include <unistd.h>

#include "executor/daemon/methods/methods.h"
#include "executor/daemon/plans/admission.h"

namespace bobbin::daemon {
namespace {

class Run : public std::enable_shared_from_this<Run> {
 public:
  Run(Node& node, Call call, ContainerPtr asked, bool wait, bool progress)
      : node_(node), call_(std::move(call)), container_(std::move(asked)), wait_(wait), progress_(progress) {}

  void begin() {
    if (!call_.is_open()) return;
    if (const auto begun = context(try_begin(), "run ", container_->id); !begun) call_.refuse(begun.error());
  }

 private:
  Result<> try_begin() {
    const ContainerPtr existing = node_.core.registry.find(container_->id);
    if (!existing) return create();
    const api::Spec& spec = container_->spec;
    if (!spec.token.empty() && spec.token == existing->spec.token && !existing->record.removing)
      return rejoin(existing);
    const bool relaunch = spec.nodemanager && existing->spec.nodemanager;
    // Its own Run was refused. Only a crash on a full disk has left its record.
    const bool refused = existing->record.starts == 0 && !existing->record.uid;
    if (existing->is_complete() &&
        (relaunch || refused || existing->record.removing || existing->removes_itself()))
      return replace(existing);
    return fail(Cause::kState, "a container with this id already exists and is ", name_of(existing->state()),
                existing->is_complete() ? text(": remove it with `bobbin rm ", existing->id, "`")
                                        : ": choose another id");
  }

  bool repeats_docker_launch() const {
    const auto& nodemanager = container_->spec.nodemanager;
    return nodemanager && nodemanager->docker && nodemanager->docker->again;
  }

  void take_launch_of(const Container& finished) {
    api::Spec& spec = container_->spec;
    if (!finished.spec.nodemanager || !finished.spec.nodemanager->docker || !spec.nodemanager) return;
    spec.nodemanager->docker = finished.spec.nodemanager->docker;
    spec.image = finished.spec.image;
    spec.command = finished.spec.command;
    spec.environment = finished.spec.environment;
  }

  Result<> replace(const ContainerPtr& finished) {
    if (repeats_docker_launch()) take_launch_of(*finished);
    // Erasing its record is about to be tried again, and the disk may have room by then.
    if (finished->record.removing && finished->record.attempt.released) finished->effort.trouble.reset();
    TRY(node_.removal.remove(finished));
    wait_on(finished, [self = shared_from_this(), finished] {
      if (finished->erased) self->node_.core.loop.post([self] { self->begin(); });
      if (!finished->erased && finished->effort.trouble) self->call_.refuse(*finished->effort.trouble);
      return finished->erased || finished->effort.trouble;
    });
    return {};
  }

  Result<> create() {
    Record& record = container_->draft();
    if (auto ended = TRY(node_.core.store.find_unclaimed(container_->id, container_->spec.token))) {
      record = std::move(*ended);
      record.exit.refusal ? call_.refuse({record.diagnostics, 0, *record.exit.refusal})
                          : reply_with(node_, call_, *container_);
      return {};
    }
    if (repeats_docker_launch())
      return fail(Cause::kInvalid, "Bobbin has no earlier Docker launch of it to repeat");
    if (!container_->spec.nodemanager) TRY(check_open());
    record.arrival = node_.core.registry.next_number();
    record.client_pid = wait_ || container_->spec.attach ? call_.peer().pid : 0;
    if (container_->spec.nodemanager && TRY(node_.core.store.has_early_pause(container_->id))) {
      record.pause.by = api::PausedBy::kNodeManager;
      container_->spec.execution_type = ExecutionType::kOpportunistic;
    }
    if (container_->spec.origin) return pull(*container_->spec.origin);
    if (!TRY(node_.scheduler.has_room_for(*container_)) || container_->record.is_unready()) return enqueue();
    TRY(node_.driver.add(container_, true));
    if (record.pause.by) (void)node_.core.store.erase_early_pause(container_->id);
    follow();
    return {};
  }

  // Once it has a record, it outlives its container-executor like any other launch.
  Result<> pull(const api::Origin& origin) {
    if (!container_->spec.nodemanager)
      return fail(Cause::kInvalid, "only a NodeManager's launch has an origin: call Relocate");
    const ArrivalPtr arrival =
        TRY(node_.arrivals.pull({origin, "", container_}, [self = shared_from_this()](const auto& taken) {
          if (!taken) return self->call_.refuse(context(taken, "relocate to ", self->container_->id).error());
          if (self->container_->record.pause.by)
            (void)self->node_.core.store.erase_early_pause(self->container_->id);
          self->follow();
        }));
    call_.when_over([&arrivals = node_.arrivals, arrival] {
      if (!arrival->container) (void)arrivals.give_up(arrival, {"its client has gone"});
    });
    return {};
  }

  // A user whom the helper would refuse neither downloads, waits nor preempts anyone.
  Result<> enqueue() {
    if (container_->record.uid) {
      TRY(node_.driver.add(container_));
      if (container_->record.pause.by) (void)node_.core.store.erase_early_pause(container_->id);
      node_.localization.take_up(container_);
      node_.scheduler.reconsider(container_);
      follow();
      return {};
    }
    node_.core.helper.ask(op::CheckUser{container_->spec.user}, {},
                          [self = shared_from_this()](const Result<Reply>& uid) {
                            if (!uid)
                              return self->call_.refuse(context(uid, "run ", self->container_->id).error());
                            self->container_->draft().uid = uid->value;
                            self->begin();
                          });
    return {};
  }

  // The first call's daemon died, and took the client's streams with it.
  Result<> rejoin(const ContainerPtr& existing) {
    if (!existing->record.has_started() && !existing->is_complete()) {
      existing->attachments = std::move(container_->attachments);
      existing->inherit_from = container_->inherit_from;
    }
    container_ = existing;
    container_->awaits_client = false;
    node_.scheduler.reconsider(container_);
    follow();
    return {};
  }

  void follow() {
    ++container_->unsent_results;
    call_.when_over([self = shared_from_this()] { self->after_answer(); });
    answer_when(node_, call_, container_, "run", [self = shared_from_this()] { return self->judge(); });
  }

  Verdict judge() {
    const Container& container = *container_;
    const bool queued = container.state() == State::kQueued && container.effort.waits_for_room;
    const bool localizing = container.record.is_unready();
    const bool news =
        std::exchange(progress_, progress_ && localizing) || (queued && !std::exchange(told_of_wait_, true));
    if (news && wait_ && call_.wants_more()) reply_early(node_, call_, container);
    const bool has_run = container.record.starts > 0;
    const bool is_up = has_run && (!container.is_service() || (container.state() != State::kStarting &&
                                                               container.state() != State::kKilling));
    if (!container.is_complete())
      return !wait_ && (queued || localizing || is_up) ? kSucceeded : std::nullopt;
    // One that removes itself is not kept waiting for that: it is hidden, and its id can be used again at
    // once. Nor is a NodeManager, unless the engine or a service has cgroups beneath its own.
    const bool needs_no_release =
        container.removes_itself() ||
        (container.spec.nodemanager && !container.terms.needs_image && !container.is_service());
    if (!(needs_no_release && has_run) && !has_ended(container)) return std::nullopt;
    // The caller learns here why the job did not start, so no record is left for it to clear away.
    if (!has_run) container_->spec.auto_remove = true;
    container_->result_delivered = true;
    if (const auto cause = container.record.exit.refusal) return fail(*cause, container.record.diagnostics);
    return kSucceeded;
  }

  void after_answer() {
    --container_->unsent_results;
    const bool abandoned = container_->unsent_results == 0 && container_->record.is_waiting();
    if (abandoned && container_->terms.is_foreground)
      node_.driver.tell(container_, event::Kill{{}, "its client has gone"});
    node_.removal.remove_if_finished(container_);
  }

  Node& node_;
  Call call_;
  ContainerPtr container_;
  bool wait_;
  bool progress_;
  bool told_of_wait_ = false;
};

}  // namespace

void add_run_method(Server& server, Node& node) {
  server.add_method<api::RunParameters>(
      containers_method("Run"), Access::kManagers,
      [&node](const Call& call, api::RunParameters asked) -> Result<> {
        std::vector<Fd> attachments = call.take_descriptors();
        const ContainerPtr container =
            TRY(admit(std::move(asked.spec), attachments.size(), node.core.settings));
        container->attachments = std::move(attachments);
        if (container->spec.nodemanager && !container->is_movable())
          container->spec.nodemanager->links.clear();
        // Only a client that stays can be read from, and the helper reads only the service account's
        // processes.
        if (container->spec.attach && call.peer().uid == geteuid()) container->inherit_from = call.peer().pid;
        std::make_shared<Run>(node, call, container, asked.wait, asked.progress)->begin();
        return {};
      });
}

}  // namespace bobbin::daemon
