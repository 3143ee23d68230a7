// The commands that the doctor prints. Root will run them, so none is ever taken from a message, which may
// hold the words of a user or of the daemon, and every name in one passes through shell_word().
#pragma once

#include "cgroups/placement.h"
#include "common/config.h"
#include "executor/accounts/command.h"
#include "executor/api/findings.h"

namespace bobbin::admin::fix {

// This install's `bobbin`, whatever is on the PATH.
std::string bobbin(std::string_view arguments);
inline std::string set_up() { return bobbin("setup"); }
inline std::string ask_as_root() { return "sudo " + bobbin("doctor"); }
// Containers keep running.
inline std::string restart_daemon() { return bobbin("daemon stop") + " && " + bobbin("daemon start"); }

// Makes the file, and each directory on the way to it, root's alone. Empty if they are, or if one of
// them must not be.
std::string make_trusted(const std::string& path);
std::string write_cgroup(const cgroups::Place& cgroup, std::string_view file, std::string_view value);

// For where only the operator knows what was meant.
std::string edit_config(size_t line = 0);
// Both keep the old line. The key and the value are Bobbin's own words.
std::string set_key(const Config& config, std::string_view key, std::string_view value);
std::string comment_out(const Config::Entry& entry);

// The line of the configuration that an error names, or 0.
size_t line_in(const Error& error);
Finding bad_line(std::string check, const Error& error);

}  // namespace bobbin::admin::fix
