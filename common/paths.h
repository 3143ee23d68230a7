// Where this install lives. The values are fixed when the programs are linked, and nothing at run time moves
// them.
#pragma once

#include <string>

#include "common/text.h"

namespace bobbin::paths {

// Defined in a source file that the Makefile writes for each PREFIX.
extern const char* const kPrefix;
extern const char* const kConfigDirectory;
extern const char* const kStateDirectory;
extern const char* const kDefaultCgroupParent;
extern const char* const kVersion;

inline std::string config_file() { return text(kConfigDirectory, "/container-executor.cfg"); }
inline std::string program(std::string_view name) { return text(kPrefix, "/bin/", name); }
inline std::string internal_program(std::string_view name) { return text(kPrefix, "/libexec/bobbin/", name); }
inline std::string module_program(std::string_view name) {
  return internal_program(text("bobbin-module-", name));
}
inline std::string helper_directory() { return text(kStateDirectory, "/helper"); }
inline std::string docker_directory() { return text(kStateDirectory, "/docker"); }
inline std::string images_directory() { return text(kStateDirectory, "/images"); }
inline std::string daemon_directory() { return text(kStateDirectory, "/daemon"); }
inline std::string run_directory() { return text(kStateDirectory, "/run"); }
// While this file of `setup --swap` exists, only paused jobs may swap.
inline std::string swap_fence() { return text(kStateDirectory, "/swap.fence"); }

inline std::string keys_directory() { return text(kConfigDirectory, "/bobbin"); }
inline std::string cluster_key() { return keys_directory() + "/cluster.key"; }
inline std::string cluster_certificate() { return keys_directory() + "/cluster.crt"; }
inline std::string node_credentials() { return keys_directory() + "/node.pem"; }

inline std::string daemon_lock() { return daemon_directory() + "/bobbind.lock"; }
inline std::string daemon_log() { return daemon_directory() + "/bobbind.log"; }

constexpr const char* kSocketName = "bobbind.sock";

}  // namespace bobbin::paths
