// Collect: removes one thing that `bobbin gc` has found. Only the daemon can tell, with no launch in between,
// that no container has it.
#include <unistd.h>

#include "common/labels.h"
#include "executor/daemon/methods/methods.h"

namespace bobbin::daemon {
namespace {

using api::LeftoverKind;

constexpr size_t kMaxUsers = 64;

bool is_in_use(const Node& node, const std::string& name) {
  const auto id = ContainerId::parse(name);
  return id && (node.core.registry.find(*id) || node.arrivals.find(name));
}

// Containers keep their directories when work.dir or log.dir changes, and share a /tmp in an application.
Result<bool> is_directory_in_use(const Node& node, const std::string& path) {
  const auto [parent, name] = split_path(path);
  const Settings& settings = node.core.settings;
  const bool is_tmp = parent == tmp_directory();
  if ((!is_tmp && parent != settings.work_dir && parent != settings.log_dir) || name == "." || name == "..")
    return fail(Cause::kInvalid, quote(path),
                " is in neither work.dir, log.dir nor the directory of jobs' /tmp; after a change to those "
                "keys, run `bobbin daemon stop`");
  const auto keeps_it = [&](const auto& each) {
    return contains(each.second->record.moves->kept_dirs, path);
  };
  return is_in_use(node, name) ||
         (name.starts_with('.') && std::ranges::any_of(node.core.registry.all(), keeps_it)) ||
         (is_tmp && std::ranges::any_of(node.core.registry.all(), [wanted = name](const auto& each) {
            return labels::scope_of(each.first.str()) == wanted;
          }));
}

void empty_and_remove(const Core& core, const std::string& path, std::vector<std::string> users,
                      const Result<>& so_far, const Done& done) {
  if (rmdir(path.c_str()) == 0 || errno == ENOENT) return done({});
  if (users.empty())
    return done(so_far ? fail_with_errno(errno, "remove ", path) : context(so_far, "empty ", path));
  const std::string user = std::move(users.back());
  users.pop_back();
  run_worker(core, user, {task::Delete{{path}, true}}, [=](const Result<>& emptied) {
    empty_and_remove(core, path, users, so_far ? emptied : so_far, done);
  });
}

Result<> remove_leftover(Node& node, const api::CollectParameters& asked, const Done& done) {
  if (asked.kind == LeftoverKind::kDirectory) {
    const bool has_an_id = !split_path(asked.name).name.starts_with('.');
    const auto path = has_an_id ? set_aside(asked.name, node.core.registry.next_number()) : asked.name;
    empty_and_remove(node.core, path, asked.users, {}, done);
    return {};
  }
  const ContainerId id = TRY(ContainerId::parse(asked.name));
  if (asked.kind == LeftoverKind::kCgroup) done({});
  if (asked.kind == LeftoverKind::kRecord) node.core.helper.perform(op::Release{id}, done);
  if (asked.kind == LeftoverKind::kDockerRecord) node.core.helper.perform(op::ReleaseDocker{id}, done);
  if (asked.kind == LeftoverKind::kImages) node.core.helper.perform(op::DiscardImages{id}, done);
  return {};
}

Result<> collect(Node& node, const Call& call, const api::CollectParameters& asked) {
  if (asked.users.size() > kMaxUsers) return fail(Cause::kInvalid, "name at most ", kMaxUsers, " users");
  const bool left_over = !(asked.kind == LeftoverKind::kDirectory ? TRY(is_directory_in_use(node, asked.name))
                                                                  : is_in_use(node, asked.name));
  const Done answer = [call, left_over](const Result<>& removed) {
    removed ? call.reply(json::from(api::CollectReply{left_over})) : call.refuse(removed.error());
  };
  if (left_over && !asked.dry_run) return remove_leftover(node, asked, answer);
  answer({});
  return {};
}

}  // namespace

void add_collect_method(Server& server, Node& node) {
  add_method(server, node, api::diagnostics_method("Collect"), Access::kManagers, collect);
}

}  // namespace bobbin::daemon
