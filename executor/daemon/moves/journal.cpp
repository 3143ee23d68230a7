#include "executor/daemon/moves/journal.h"

#include <unistd.h>

#include <set>

#include "common/directory.h"
#include "common/paths.h"
#include "executor/api/units.h"

namespace bobbin::daemon {
namespace {

std::string closed_mark() { return paths::daemon_directory() + "/closed"; }

// A checkpoint outlives a power cut, and so does an origin that waits to be told.
void write_out(const Store& store) {
  if (const auto directory = open_path(checkpoints_directory(), O_RDONLY)) fsync(directory->get());
  store.sync();
}

constexpr std::string_view kKeepMark = ".keep";  // an empty file beside the checkpoint

std::vector<std::string> unclaimed_checkpoints(const Registry& registry) {
  const auto entries = open_path(checkpoints_directory(), kDirectory).and_then(read_directory);
  if (!entries || entries->empty()) return {};
  std::set<std::string> named;
  for (const auto& [id, container] : registry.all()) {
    if (container->progress.checkpoint) named.insert(container->progress.checkpoint->name);
    if (container->progress.transit) named.insert(container->progress.transit->name);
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

Result<> take_step(const Parts& parts, const ContainerPtr& container, Event event,
                   const std::function<void(Progress&)>& edit) {
  const std::optional<Step> from = container->step();
  const auto to = from ? next_step(*from, event) : std::nullopt;
  if (!from || !to) return fail(Cause::kState, "the move is over");
  const auto change = [&](Progress& progress) {
    progress.transit->step = *to;
    if (edit) edit(progress);
  };
  if (must_be_stored(*from, *to)) {
    TRY(parts.registry.request(container, std::nullopt, change));
    if (*to == Step::kReceiving || container->progress.move.kind == api::MoveKind::kCheckpoint)
      write_out(parts.store);
    return {};
  }
  change(container->progress);
  parts.registry.record(container, std::nullopt);
  return {};
}

Result<> set_open(bool open) {
  if (open)
    return check(unlink(closed_mark().c_str()) == 0 || errno == ENOENT ? 0 : -1, "remove ", closed_mark());
  return open_path(closed_mark(), O_WRONLY | O_CREAT, 0600).map([](const Fd& /*empty*/) {});
}

Result<> check_open() {
  if (access(closed_mark().c_str(), F_OK) < 0) return {};
  return fail(Cause::kState,
              "the node has been drained, and takes no new containers: `bobbin drain --open` opens it");
}

std::string new_transit_name() { return random_hex(32); }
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
