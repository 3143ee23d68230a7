#include "executor/daemon/life/removal.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "common/labels.h"
#include "common/paths.h"
#include "executor/daemon/runtime/workers.h"
#include "executor/daemon/state/checkpoint_files.h"
#include "executor/daemon/state/timeline.h"

namespace bobbin::daemon {
namespace {

constexpr Duration kSweepInterval = std::chrono::milliseconds(500);
constexpr int kMaxWorkerTries = 20;
constexpr int kMaxFailedDeletes = 3;

bool is_alive(pid_t pid) { return kill(pid, 0) == 0 || errno == EPERM; }

std::string tmp_path(const std::string& name) { return text(tmp_directory(), "/", name); }
std::string retired_tmp(const Container& container) {
  return tmp_path(text(".", container.id, "-", container.record.arrival));
}

// The containers of an application share a /tmp. The last one takes it along, under a name that
// no later one will be given.
void retire_tmp(const Registry& registry, const Container& container) {
  const std::string scope = labels::scope_of(container.id.str());
  if (access(tmp_path(scope).c_str(), F_OK) < 0) return;
  if (!labels::is_application(scope) || !registry.census().needs_tmp(scope))
    (void)std::rename(tmp_path(scope).c_str(), retired_tmp(container).c_str());
}

// The daemon owns the parents, so it can remove a directory that is empty. A NodeManager removes its own.
std::vector<std::string> remove_if_empty(const Container& container) {
  std::vector<std::string> left;
  std::vector<std::string> own = {retired_tmp(container)};
  if (container.terms.has_own_directories)
    own.insert(own.end(), {container.record.work_dir, container.record.log_dir});
  own.insert(own.end(), container.record.moves->kept_dirs.begin(), container.record.moves->kept_dirs.end());
  for (const auto& path : own) {
    if (!path.empty() && rmdir(path.c_str()) < 0 && errno != ENOENT) left.push_back(path);
  }
  // What a refused launch found in the way is not this container's.
  if (container.record.exit.refusal.value_or(Cause::kOther) != Cause::kOther)
    std::erase_if(left, [&](const std::string& path) { return path != own.front(); });
  return left;
}

}  // namespace

std::string tmp_directory() { return text(paths::kStateDirectory, "/", labels::kTmpDirectory); }

std::string name_aside(const std::string& path, uint64_t number) {
  const auto [parent, name] = split_path(path);
  return text(parent, "/.left-", name, "-", number);
}

std::string set_aside(const std::string& path, uint64_t number) {
  const std::string aside = name_aside(path, number);
  return std::rename(path.c_str(), aside.c_str()) == 0 ? aside : path;
}

void Removal::follow_end(const ContainerPtr& container) {
  if (!container->is_complete()) return;
  if (container->spec.nodemanager) watched_.insert(container);
  core_.loop.post([this, container] { remove_if_finished(container); });
}

void Removal::recover(const ContainerPtr& container) {
  if (container->record.removing) return follow(container);
  if (container->awaits_client || (container->is_complete() && container->spec.nodemanager))
    watched_.insert(container);
  remove_if_finished(container);
}

Result<> Removal::remove(const ContainerPtr& container) {
  if (container->state() == State::kCheckpointed) core_.driver.tell(container, event::Kill{});
  if (container->is_complete() && container->unsettled)
    return fail(Cause::kState, *container->unsettled, ": `bobbin settle ", container->id, "` gives that up");
  if (!container->is_complete()) {
    return fail(Cause::kState, "the container is ", name_of(container->state()),
                ": end it first with `bobbin kill ", container->id, "`",
                container->spec.nodemanager ? ", which YARN counts as a failure" : "");
  }
  if (container->record.removing) return {};
  return core_.driver.request(container, event::Remove{});
}

void Removal::remove_if_finished(const ContainerPtr& container) {
  if (container->is_complete() && container->removes_itself() && !container->awaits_client &&
      container->unsent_results == 0)
    (void)remove(container);
}

void Removal::follow(const ContainerPtr& container) {
  const Record& record = container->record;
  if (container->erased) return void(deleting_.erase(container));
  if (record.removing && record.attempt.released && !record.moves->transit &&
      deleting_.insert(container).second)
    core_.loop.post([this, container] { delete_directories(container, 0); });
}

void Removal::delete_directories(const ContainerPtr& container, int failures) {
  retire_tmp(core_.registry, *container);
  if (const auto& checkpoint = container->record.moves->checkpoint)
    unlink(checkpoint_file(checkpoint->name).c_str());
  const auto full = remove_if_empty(*container);
  if (full.empty()) return erase(container);
  run_worker(core_, container->spec.user, {task::Delete{full, true}},
             [this, container, failures](const Result<>& emptied) {
               const bool interrupted = !emptied && emptied.error().cause == Cause::kInterrupted;
               if (!emptied && failures + 1 < (interrupted ? kMaxWorkerTries : kMaxFailedDeletes))
                 return delete_directories(container, failures + 1);
               std::vector<std::string> left = remove_if_empty(*container);
               for (auto& path : left) path = set_aside(path, container->record.arrival);
               if (!left.empty()) {
                 container->effort.trouble = Error{
                     text("the record is gone, but files are left in ", join(left, " and "),
                          " for root to delete: ", emptied ? "it is not empty" : emptied.error().message)};
                 log_about(container->id, "remove: " + container->effort.trouble->message);
               }
               erase(container);
             });
}

void Removal::erase(const ContainerPtr& container) {
  const bool unclaimed =
      container->record.client_pid != 0 && !container->spec.token.empty() && !container->result_delivered;
  if (unclaimed) (void)core_.store.add_unclaimed(*container);
  const auto erased = core_.driver.erase(container);
  if (erased) return void(core_.store.add_history({container->record.uid, explain(*container)}));
  container->effort.trouble = erased.error();
  core_.driver.wake(container);
  run_after(core_.loop, std::chrono::seconds(1), [this, container] {
    container->effort.trouble.reset();
    erase(container);
  });
}

void Removal::sweep() {
  core_.driver.retry_saves();
  for (const ContainerPtr& container : std::exchange(watched_, {})) {
    if (!sweep_one(container)) watched_.insert(container);
  }
  sweep_ = Timer(core_.loop, kSweepInterval, [this] { sweep(); });
}

// True when the container needs no more watching. One that is still running is watched again when it ends.
bool Removal::sweep_one(const ContainerPtr& container) {
  if (container->record.removing) return true;
  if (container->awaits_client) {
    if (is_alive(container->record.client_pid)) return false;
    if (container->spec.attach && container->state() == State::kStarting) return false;
    container->awaits_client = false;
    if (container->lacks_attachments() && container->record.is_waiting())
      core_.driver.tell(container, event::Kill{{}, "its client has gone"});
    remove_if_finished(container);
  }
  const auto& nodemanager = container->spec.nodemanager;
  if (!nodemanager || !container->is_complete()) return true;
  // The NodeManager deletes the pid file when it has dealt with the container's end.
  if (container->unsent_results > 0 || access(nodemanager->pid_file.c_str(), F_OK) == 0) return false;
  return remove(container).has_value();
}

}  // namespace bobbin::daemon
