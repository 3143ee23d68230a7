// SELinux labels (docs/guides/selinux.md). Where Bobbin's policy does not confine this process, nothing is
// labelled. The static programs use this too, so it speaks to /proc itself: libselinux would slow each of
// their starts.
#pragma once

#include <sys/types.h>

#include "common/result.h"

namespace bobbin::labels {

constexpr std::string_view kContainer = "bobbin_container_t";
constexpr std::string_view kRestored = "bobbin_restored_t";
constexpr std::string_view kCriu = "bobbin_criu_t";
constexpr std::string_view kDockerClient = "bobbin_docker_t";
constexpr std::string_view kJobFile = "bobbin_job_file_t";
constexpr std::string_view kShared = "bobbin_shared_t";

constexpr std::string_view kApplication = "application_";

// Where each scope has its /tmp. The service account owns this, and root those within.
constexpr const char* kTmpDirectory = "tmp";

// Whose categories and /tmp a container has: its YARN application's, or else its own.
std::string scope_of(const std::string& name);
bool is_application(const std::string& scope);

// The same on every node and at every time, so that no table is kept, and a job that moves keeps its level.
std::string level_of(const std::string& name);

// User, role, type, sensitivity and categories.
Result<std::vector<std::string>> context_of(const std::string& process);
Result<> set_attribute(const char* name, const std::string& value);

// This process's own context with another type and, if a container or application is named, with its level.
// Empty unless this process is in one of Bobbin's domains.
Result<std::string> context_for(std::string_view type, const std::string& name = "");

// The next program that this thread executes runs with that context.
Result<> execute_as(std::string_view type, const std::string& name = "");

// Makes a directory, unless it exists. If a container or application is named, no other can enter it.
Result<> make_directory(int at, const std::string& path, mode_t mode, const std::string& name);
// The same for one of a NodeManager's, whose own name says whether it is an application's.
Result<> make_yarn_directory(const std::string& path, mode_t mode);

bool policy_is_loaded();
bool has_type(const std::string& path, std::string_view type);

}  // namespace bobbin::labels
