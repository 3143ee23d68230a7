// The checks of `bobbin doctor`, by the file that has each. A check_ looks; a try_ runs a canary.
#pragma once

#include <map>

#include "cgroups/placement.h"
#include "executor/admin/files.h"
#include "executor/api/findings.h"

namespace bobbin::admin {

// A node whose configuration, accounts and cgroups could be read.
struct Node {
  Config config;
  Settings settings;
  Service service;
  cgroups::Layout layout;

  bool has_controller(std::string_view name) const;
};

// host.cpp
std::pair<int, int> major_and_minor(const std::string& version);
std::pair<int, int> kernel_version();
std::string read_or_nothing(const std::string& path);
// The cgroup itself, and then each one above it but the root.
std::vector<cgroups::Place> cgroups_above(const cgroups::Hierarchy& hierarchy, const std::string& path);
std::optional<uint64_t> number_in(const cgroups::Place& cgroup, const std::string& file);
Findings check_kernel();
Findings check_cgroups(const Result<cgroups::Layout>& layout);
Findings check_parent_cgroup(const Node& node);

// configuration.cpp
std::optional<Node> read_node(Findings& findings);
Findings check_confinement(const Node& node);
Findings check_audit(const Node& node);

// files.cpp
// Nothing if the directory is missing, or if it and the way to it are root's alone.
std::optional<Finding> check_trusted(const std::string& check, const std::string& directory);
Findings check_files(const Node& node);

// disks.cpp
// Nothing unless `path` is on a mount with the option: "nosuid", "noexec" or "ro".
std::optional<Finding> check_mount_option(const std::string& path, const std::string& option,
                                          std::string_view consequence);
Findings check_helpers_mount();
Findings check_disks(const Node& node);

// selinux.cpp
Findings check_selinux();
Findings check_labels(const Node& node);
Findings check_domain_of_daemon(pid_t pid);
// Nothing if jobs' directories can be made in this one.
std::optional<Finding> check_shared_label(const std::string& directory);
Findings explain_denials();

// daemon.cpp
bool daemon_has_old_configuration();
Findings check_database(const Node& node);
Findings check_daemon(const Node& node);
Findings check_metrics(const Node& node);
Findings check_strays(const Node& node);

// launch.cpp
// Takes the user that was asked for, if any, and leaves the one for the other canaries, if any.
Findings try_launch(const Node& node, std::string& user);
Findings try_limits(const Node& node, const std::string& user);

// pause.cpp
Findings check_pause(const Node& node);
Findings try_pause(const Node& node, const std::string& user);

// moves.cpp
Findings check_moves(const Node& node);
Findings try_checkpoint(const Node& node, const std::string& user);
Findings try_peers(const Node& node, const std::vector<Address>& peers);

// docker.cpp
Findings check_docker(const Node& node);
Findings try_docker(const Node& node, const std::string& user);

// yarn.cpp and yarn_launch.cpp
struct YarnSite {
  std::string path;
  bool calls_bobbin = false;
  std::vector<std::string> local_dirs;
  std::vector<std::string> log_dirs;
  std::map<std::string, std::string> settings;
};
std::optional<YarnSite> find_yarn_site(const Node& node);
Findings check_yarn(const Node& node);
Findings try_yarn(const Node& node, const std::string& user);

// preemption.cpp
Findings check_preemption(const YarnSite& site);

}  // namespace bobbin::admin
