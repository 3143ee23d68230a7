#include "executor/daemon/state/checkpoint_files.h"

#include <unistd.h>

#include <set>

#include "common/directory.h"
#include "common/paths.h"

namespace bobbin::daemon {
namespace {

constexpr std::string_view kKeepMark = ".keep";  // an empty file beside the checkpoint

std::vector<std::string> unclaimed_checkpoints(const Registry& registry) {
  const auto entries = open_path(checkpoints_directory(), kDirectory).and_then(read_directory);
  if (!entries || entries->empty()) return {};
  std::set<std::string> named;
  for (const auto& [id, container] : registry.all()) {
    if (container->record.moves->checkpoint) named.insert(container->record.moves->checkpoint->name);
    if (container->record.moves->transit) named.insert(container->record.moves->transit->name);
  }
  std::vector<std::string> files;
  for (const DirectoryEntry& entry : *entries) {
    const std::string file = checkpoint_file(entry.name);
    if (!named.contains(entry.name) && !file.ends_with(kKeepMark) &&
        access(text(file, kKeepMark).c_str(), F_OK) < 0)
      files.push_back(file);
  }
  return files;
}

}  // namespace

std::string checkpoints_directory() { return paths::daemon_directory() + "/checkpoints"; }
std::string checkpoint_file(const std::string& name) { return text(checkpoints_directory(), "/", name); }

void sweep_checkpoints(const Registry& registry) {
  for (const std::string& file : unclaimed_checkpoints(registry)) unlink(file.c_str());
}

void keep_lost_checkpoints(const Registry& registry) {
  for (const std::string& file : unclaimed_checkpoints(registry)) {
    (void)open_path(text(file, kKeepMark), O_WRONLY | O_CREAT, 0600);
    log_line(text("no record names the checkpoint ", file, ", so it is kept until you delete it"),
             Level::kError);
  }
}

}  // namespace bobbin::daemon
