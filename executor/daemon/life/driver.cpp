#include "executor/daemon/life/driver.h"

#include <csignal>

#include "cgroups/vfork.h"
#include "common/clock.h"
#include "executor/daemon/life/written_files.h"
#include "executor/daemon/state/boot.h"
#include "executor/daemon/state/timeline.h"

namespace bobbin::daemon {
namespace {

template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

void log_state(const Container& container) {
  const Record& record = container.record;
  log_about(container.id, record.timeline.back().reason, Level::kInfo,
            text(log_field("user", container.spec.user), " state=", name_of(record.state),
                 record.is_complete() ? text(" exit_status=", record.exit.status) : ""));
}

}  // namespace

Result<> Driver::add(const ContainerPtr& container, bool starts) {
  return request(container, event::Accept{starts});
}

void Driver::recover(const ContainerPtr& container) {
  container->driven_ = true;
  container->awaits_client = container->record.client_pid != 0;
  std::optional<bool> frozen;
  if (container->state() == State::kPaused || container->state() == State::kRunning) {
    const auto cgroup = core_.jobs.cgroups_of(*container).and_then([](const auto& placement) {
      return placement.front().open();
    });
    if (const auto freeze = cgroup ? cgroup->number("cgroup.freeze") : std::nullopt) frozen = *freeze == 1;
  }
  tell(container, event::Recover{frozen});
}

Result<> Driver::erase(const ContainerPtr& container) {
  TRY(core_.registry.erase(container));
  core_.jobs.forget(container->record.attempt.number);
  wake(container);
  return {};
}

Result<> Driver::request(const ContainerPtr& container, const event::Any& event) {
  if (container->erased) return fail(Cause::kNoSuchContainer, "the container has been removed");
  Next next = TRY(step(*container, event, facts_for(*container, event)));
  std::swap(container->record_, next.record);
  if (auto stored = store(container, next.keep, std::holds_alternative<event::Accept>(event)); !stored) {
    container->record_ = std::move(next.record);
    if (next.keep == Keep::kOrWait) return request(container, event::NotStored{stored.error().message});
    return stored;
  }
  container->effort = std::move(next.effort);
  if (container->record.has_started() || container->is_complete()) container->attachments.clear();
  for (const effect::Any& effect : next.effects) perform(container, effect);
  if (next.keep != Keep::kQuietly) announce(container, next.entered_state);
  if (next.can_be_admitted) features_.admit(container);
  return {};
}

void Driver::tell(const ContainerPtr& container, const event::Any& event) {
  if (container->erased) return;
  if (const auto taken = request(container, event); !taken)
    log_about(container->id, text("ignored event ", event.index(), ": ", taken.error().message));
}

Facts Driver::facts_for(const Container& container, const event::Any& event) {
  const Settings& settings = core_.settings;
  Facts facts{now_ms(), boot_id(), settings.cgroup_parent, core_.registry.next_number(), settings.kill_grace};
  const bool job_is_gone = std::holds_alternative<event::Ended>(event) || container.record.has_no_process();
  if (container.spec.auto_remove && container.spec.keep_files && container.record.starts > 0 && job_is_gone &&
      !container.is_complete())
    facts.results = directories_with_results(container);
  return facts;
}

Result<> Driver::store(const ContainerPtr& container, Keep keep, bool is_new) {
  if (is_new) return core_.registry.add(container).map([&] { container->driven_ = true; });
  if (keep < Keep::kIfPossible || container->erased) return {};
  auto saved = core_.store.save_record(*container);
  if (!saved && keep != Keep::kIfPossible) return saved;
  if (!saved && container->stored) {
    log_about(container->id, saved.error().message);
    unstored_.push_back(container);
  }
  container->stored = saved.has_value();
  return {};
}

void Driver::save(const ContainerPtr& container) {
  (void)store(container, Keep::kIfPossible, false);
  announce(container, false);
}

Result<> Driver::set_allocation(const ContainerPtr& container, ExecutionType type,
                                const api::Limits& limits) {
  api::Spec& spec = container->spec;
  const auto former = std::pair(std::exchange(spec.execution_type, type), std::exchange(spec.limits, limits));
  auto saved = core_.store.save_all(*container);
  if (!saved) std::tie(spec.execution_type, spec.limits) = former;
  core_.registry.recount(container);
  return saved;
}

void Driver::retry_saves() {
  std::erase_if(unstored_, [&](const ContainerPtr& container) {
    return container->stored =
               container->stored || container->erased || core_.store.save_record(*container).has_value();
  });
}

void Driver::note(Container& container, std::string_view what) {
  daemon::note(container.record_, what, now_ms());
}

void Driver::note_wait(Container& container, std::string what) {
  daemon::note_wait(container.record_, what, now_ms());
  container.effort.waiting_for = std::move(what);
}

void Driver::announce(const ContainerPtr& container, bool entered_state) {
  core_.registry.recount(container);
  if (entered_state) {
    log_state(*container);
    features_.entered_state(container);
  }
  wake(container);
}

void Driver::wake(const ContainerPtr& container) {
  features_.changed(container);
  wake_waiters(container);
}

void Driver::hear_started(const ContainerPtr& container, const Started& started) {
  tell(container, event::Began{started});
}

// The figures are read now, because they go with the cgroup.
void Driver::hear_ended(const ContainerPtr& container, const Ending& ending) {
  event::Ended ended{ending};
  if (const auto placement = core_.jobs.cgroups_of(*container);
      placement && !ending.interrupted && !ending.refusal) {
    ended.usage = core_.jobs.usage_of(*container);
    if (ended.usage->oom_kills > 0) ended.memory_limit = cgroups::read_memory_limit(*placement);
  }
  tell(container, ended);
}

// No outcome comes during this call.
void Driver::perform(const ContainerPtr& container, const effect::Any& effect) {
  Jobs& jobs = core_.jobs;
  const auto later = [this, container](event::Any event) -> Action {
    return [this, container, event = std::move(event)] { tell(container, event); };
  };
  std::visit(
      Overloaded{
          [&](effect::Launch) { jobs.start(container); }, [&](effect::Reattach) { jobs.recover(container); },
          [&](effect::Give each) { give(container, each.order); },
          [&](effect::SwapLinks) {
            features_.swap_links(container, [this, container](const Result<>& done) {
              tell(container, event::LinksSwapped{done});
            });
          },
          [&](effect::Release each) {
            jobs.release(*container, [this, container, each](const Result<>& done) {
              tell(container, event::Released{done, each.waited});
            });
          },
          [&](const effect::After& each) { run_after(core_.loop, each.delay, later(each.event)); },
          [&](effect::AwaitFrozen) { await_frozen(container); },
          [&](effect::SetAlarm each) {
            waits_[container] = {Timer(core_.loop, each.delay, later(event::Alarm{}))};
          },
          [&](effect::StopWaiting) { waits_.erase(container); }, [&](effect::Sync) { core_.store.sync(); },
          [&](effect::Forget each) { container->stored ? jobs.forget(each.attempt) : void(); },
          [&](effect::MarkRefused) {
            container->stored ? void() : jobs.mark_refused(container->record.attempt.number);
          },
          [&](const effect::Log& each) { log_about(container->id, each.line); }},
      effect);
}

void Driver::give(const ContainerPtr& container, Order order) {
  const Done answered = [this, container, order](const Result<>& done) {
    tell(container, event::Answered{order, done});
  };
  if (order == Order::kTerminate) return core_.jobs.signal(*container, SIGTERM, answered);
  if (order == Order::kKill) return core_.jobs.kill(*container, answered);
  core_.jobs.set_frozen(*container, order == Order::kFreeze, answered);
}

void Driver::await_frozen(const ContainerPtr& container) {
  const Milliseconds limit = core_.settings.pause_timeout;
  const Done finish = [this, container](const Result<>& frozen) {
    const auto over = waits_.extract(container);
    const bool for_criu = frozen && container->effort.holding_still &&
                          container->record.moves->report.mode == api::MoveMode::kLive;
    const auto in_vfork = [](const auto& placement) {
      return placement.front().open().map(cgroups::is_in_vfork);
    };
    tell(container,
         event::Frozen{frozen,
                       for_criu && core_.jobs.cgroups_of(*container).and_then(in_vfork).value_or(false)});
  };
  Timer deadline(core_.loop, limit, [finish, limit] {
    finish(fail(
        "the freeze did not finish within ", limit.count(),
        " ms (pause.timeout.ms) and was undone; a process may be stuck in the kernel, as on a hung mount"));
  });
  waits_[container] = {std::move(deadline),
                       std::make_unique<CgroupWatch>(core_.loop, core_.jobs.cgroups_of(*container),
                                                     CgroupWatch::Until::kFrozen, finish)};
}

}  // namespace bobbin::daemon
