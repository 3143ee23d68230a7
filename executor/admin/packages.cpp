#include "executor/admin/packages.h"

#include <unistd.h>

#include "common/paths.h"
#include "executor/accounts/command.h"

namespace bobbin::admin {
namespace {

bool has_apt() { return access("/etc/debian_version", F_OK) == 0; }

}  // namespace

std::string command_to_install(std::string_view package) {
  if (has_apt()) return text("apt-get update && apt-get install --reinstall ", package);
  return text("dnf reinstall ", package, " || dnf install ", package);
}

std::string command_to_reinstall(std::string_view package) {
  if (std::string_view(paths::kPrefix) == "/usr") return command_to_install(package);
  return "make install PREFIX=" + shell_word(paths::kPrefix);
}

std::string command_to_load_module() { return command_to_reinstall(has_apt() ? "bobbin" : "bobbin-selinux"); }

Result<> check_installed(Module module) {
  const std::string program = paths::module_program(name_of(module));
  if (access(program.c_str(), F_OK) == 0) return {};
  const bool docker = module == Module::kDocker;
  return fail(docker ? "Docker needs " : "checkpoints need ", program, ", which is not installed: run `",
              command_to_reinstall(docker ? "bobbin-docker" : "bobbin-checkpoints"),
              "`, or install that package's file from Bobbin's build directory");
}

}  // namespace bobbin::admin
