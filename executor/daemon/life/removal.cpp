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
  return tmp_path(text(".", container.id, "-", container.progress.arrival));
}

// The containers of an application share a /tmp. The last one takes it along, under a name that
// no later one will be given.
void retire_tmp(const Registry& registry, const Container& container) {
  const std::string scope = labels::scope_of(container.id.str());
  if (access(tmp_path(scope).c_str(), F_OK) < 0) return;
  auto still_needs_it = [&](const auto& each) {
    const Progress& progress = each.second->progress;
    return !(progress.removing && progress.released) && labels::scope_of(each.first.str()) == scope;
  };
  if (!labels::is_application(scope) || std::ranges::none_of(registry.all(), still_needs_it))
    (void)std::rename(tmp_path(scope).c_str(), retired_tmp(container).c_str());
}

// The daemon owns the parents, so it can remove a directory that is empty. A NodeManager removes its own.
std::vector<std::string> remove_if_empty(const Container& container) {
  std::vector<std::string> left;
  std::vector<std::string> own = {retired_tmp(container)};
  if (!container.spec.nodemanager)
    own.insert(own.end(), {container.progress.work_dir, container.progress.log_dir});
  own.insert(own.end(), container.progress.kept_dirs.begin(), container.progress.kept_dirs.end());
  for (const auto& path : own) {
    if (!path.empty() && rmdir(path.c_str()) < 0 && errno != ENOENT) left.push_back(path);
  }
  // What a refused launch found in the way is not this container's.
  if (container.progress.refusal.value_or(Cause::kOther) != Cause::kOther)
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

Removal::Removal(Parts parts, Control& control) : parts_(parts), control_(control) {
  parts_.registry.listen([this](const ContainerPtr& container) {
    if (!container->is_complete()) return;
    if (container->spec.nodemanager) watched_.insert(container);
    parts_.loop.post([this, container] { remove_if_finished(container); });
  });
  sweep();
}

void Removal::recover(const ContainerPtr& container) {
  if (container->progress.removing) return when_released(container);
  if (container->awaits_client || (container->is_complete() && container->spec.nodemanager))
    watched_.insert(container);
  remove_if_finished(container);
}

// A removal goes ahead even if it cannot be stored: it may be the very thing that frees the disk.
Result<> Removal::remove(const ContainerPtr& container) {
  if (container->state() == State::kCheckpointed) control_.kill(container, {});
  if (container->is_complete() && container->unsettled)
    return fail(Cause::kState, *container->unsettled, ": `bobbin settle ", container->id, "` gives that up");
  if (!container->is_complete()) {
    return fail(Cause::kState, "the container is ", name_of(container->state()),
                ": end it first with `bobbin kill ", container->id, "`");
  }
  if (container->progress.removing) return {};
  parts_.registry.begin_removing(container);
  when_released(container);
  return {};
}

void Removal::remove_if_finished(const ContainerPtr& container) {
  if (container->is_complete() && container->spec.auto_remove && !container->awaits_client &&
      container->unsent_results == 0)
    (void)remove(container);
}

void Removal::when_released(const ContainerPtr& container) {
  container->interruptions = 0;
  Registry::wait(container, [this, container] {
    const bool free = container->progress.released && !container->progress.transit;
    if (free) parts_.loop.post([this, container] { delete_directories(container); });
    return free;
  });
}

void Removal::delete_directories(const ContainerPtr& container) {
  retire_tmp(parts_.registry, *container);
  if (const auto& checkpoint = container->progress.checkpoint)
    unlink(checkpoint_file(checkpoint->name).c_str());
  const auto full = remove_if_empty(*container);
  if (full.empty()) return erase(container);
  run_worker(
      parts_, container->spec.user, {task::Delete{full, true}}, [this, container](const Result<>& emptied) {
        const bool interrupted = !emptied && emptied.error().cause == Cause::kInterrupted;
        if (!emptied && ++container->interruptions < (interrupted ? kMaxWorkerTries : kMaxFailedDeletes))
          return delete_directories(container);
        std::vector<std::string> left = remove_if_empty(*container);
        for (auto& path : left) path = set_aside(path, container->progress.arrival);
        if (!left.empty()) {
          container->trouble =
              Error{text("the record is gone, but files are left in ", join(left, " and "),
                         " for root to delete: ", emptied ? "it is not empty" : emptied.error().message)};
          log_about(container->id, "remove: " + container->trouble->message);
        }
        erase(container);
      });
}

void Removal::erase(const ContainerPtr& container) {
  const bool unclaimed =
      container->progress.client_pid != 0 && !container->spec.token.empty() && !container->result_delivered;
  if (unclaimed) (void)parts_.store.add_unclaimed(*container);
  const auto erased = parts_.registry.erase(container);
  if (erased) (void)parts_.store.add_history({container->progress.uid, explain(*container)});
  if (erased && container->progress.last_resource != 0) erased_();
  if (erased) return parts_.runtime.forget(container->progress.attempt);
  container->trouble = erased.error();
  Registry::wake(container);
  run_after(parts_.loop, std::chrono::seconds(1), [this, container] {
    container->trouble.reset();
    erase(container);
  });
}

void Removal::sweep() {
  parts_.registry.retry_saves();
  for (const ContainerPtr& container : std::exchange(watched_, {})) {
    if (!sweep_one(container)) watched_.insert(container);
  }
  sweep_ = Timer(parts_.loop, kSweepInterval, [this] { sweep(); });
}

// True when the container needs no more watching. One that is still running is watched again when it ends.
bool Removal::sweep_one(const ContainerPtr& container) {
  if (container->progress.removing) return true;
  if (container->awaits_client) {
    if (is_alive(container->progress.client_pid)) return false;
    if (container->spec.attach && container->state() == State::kStarting) return false;
    container->awaits_client = false;
    if (container->spec.attach && container->is_waiting())
      control_.kill(container, {{}, "its client has gone"});
    remove_if_finished(container);
  }
  const auto& nodemanager = container->spec.nodemanager;
  if (!nodemanager || !container->is_complete()) return true;
  // The NodeManager deletes the pid file when it has dealt with the container's end.
  if (container->unsent_results > 0 || access(nodemanager->pid_file.c_str(), F_OK) == 0) return false;
  return remove(container).has_value();
}

}  // namespace bobbin::daemon
