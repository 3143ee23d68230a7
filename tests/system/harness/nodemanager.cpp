#include "tests/system/harness/nodemanager.h"

#include <unistd.h>

namespace bobbin::test {
namespace {

std::string disk_directory(const std::string& name, const Words& beneath) {
  std::string path = scratch(name);
  if (exists(path)) return path;
  make_directory(path, kServiceUser);
  for (const std::string& each : beneath)
    make_directory((path + "/").append(each), kServiceUser, each == "nmPrivate" ? 0700 : 0755);
  return path;
}

}  // namespace

std::string yarn_id(int number) {
  return "container_e01_1700000000000_0001_01_00000" + std::to_string(number);
}

Command executor(const Words& arguments) { return {Words{"container-executor"} + arguments, kServiceUser}; }

Outcome command_for_alice(const Words& arguments) {
  return run(executor(Words{"alice", "alice"} + arguments));
}

Outcome signal_pid(long pid, int signal, const std::string& user) {
  return run(executor({user, user, "2", std::to_string(pid), std::to_string(signal)}));
}

void expect_failure(const Outcome& outcome, int status, const Words& mentions, const char* file, int line) {
  expect_exit(outcome, status, file, line);
  for (const std::string& mention : mentions) {
    if (contains(outcome.err, mention)) continue;
    fail(outcome.command + ": expected a mention of " + quote(mention) + " in " + quote(outcome.err), file,
         line);
  }
}

std::string local_dir(int disk) {
  return disk_directory("local" + std::to_string(disk), {"usercache", "filecache", "nmPrivate"});
}

std::string log_root(int disk) { return disk_directory("logs" + std::to_string(disk), {}); }

std::string local_dirs() { return local_dir(1) + "%" + local_dir(2); }

std::string log_roots() { return log_root(1) + "%" + log_root(2); }

std::string application_cache(int disk) {
  return local_dir(disk) + "/usercache/alice/appcache/" + kApplication;
}

std::string write_private(const std::string& name, const std::string& text) {
  std::string path = local_dir() + "/nmPrivate/" + name;
  write_file(path, text, 0600);
  must(chown(path.c_str(), uid_of(kServiceUser), gid_of(kServiceUser)), "chown " + path);
  return path;
}

Command localizer(const Words& command) {
  const std::string tokens = write_private("localizer.tokens", "localizer's tokens");
  return executor(Words{"alice", "alice", "0", kApplication, yarn_id(), tokens, local_dirs(), log_roots()} +
                  command);
}

YarnContainer::YarnContainer(const std::string& script, int number)
    : id(yarn_id(number)),
      work_dir(application_cache(2) + "/" + id),
      script_file(write_private(id + ".sh", "#!/bin/bash\n" + script + "\n")),
      tokens_file(write_private(id + ".tokens", "job's tokens")),
      pid_file(local_dir() + "/nmPrivate/" + id + ".pid") {}

Words YarnContainer::arguments() const {
  return Words{user, "alice", "1", kApplication, id, work_dir, script_file, tokens_file} + transport +
         Words{pid_file, local_dirs(), log_roots(), cgroups};
}

long YarnContainer::pid() const {
  EVENTUALLY(exists(pid_file));
  return std::stol(read_file(pid_file));
}

void YarnContainer::describe(const std::string& json) const { write_private(id + ".pid.bobbin", json); }

void YarnContainer::delete_launch_files() const {
  for (const char* name : {"/launch_container.sh", "/container_tokens", "/sysfs"})
    expect_ok(command_for_alice({"3", work_dir + name}));
}

std::string script_until(const Gate& gate, int status) {
  return "echo ready; flock -s " + gate.path() + " true; exit " + std::to_string(status);
}

YarnHierarchy::YarnHierarchy(const std::string& more_configuration) {
  replace_config(read_file(kConfig) + "\n[cgroups]\nyarn-hierarchy=/" + name() + "\n" + more_configuration +
                 "\n");
  expect_ok(cli({"setup"}));
}

// What a failed test leaves in use, the sandbox removes.
YarnHierarchy::~YarnHierarchy() {
  for (const std::string& mount : cgroup_mounts()) {
    const std::string top = mount + "/" + name() + "/";
    for (const std::string& child : subdirectories(top)) rmdir((top + child).c_str());
    rmdir(top.c_str());
  }
}

std::string YarnHierarchy::name() { return cgroup_parent() + "-yarn"; }

std::string YarnHierarchy::mount_with(const std::string& controller) {
  const std::string example = cgroup_of("any", controller);
  return example.substr(0, example.find("/" + cgroup_parent()));
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs a prepared hierarchy.
std::string YarnHierarchy::add(YarnContainer& container, const std::string& controller) const {
  const std::string top = mount_with(controller) + "/" + name();
  if (contains(read_file(top + "/cgroup.controllers"), controller) && !controller.empty())
    expect_ok(
        run({{"sh", "-c", "echo +" + controller + " >" + top + "/cgroup.subtree_control"}, kServiceUser}));
  std::string cgroup = top + "/" + container.id;
  expect_ok(run({{"mkdir", "-p", cgroup}, kServiceUser}));
  const std::string before = container.cgroups == "cgroups=none" ? "cgroups=" : container.cgroups + "%";
  container.cgroups = before + cgroup + "/cgroup.procs";
  return cgroup;
}

}  // namespace bobbin::test
