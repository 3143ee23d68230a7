#include "executor/daemon/moves/journal.h"

#include <unistd.h>

#include "common/paths.h"
#include "executor/json/units.h"

namespace bobbin::daemon {
namespace {

std::string closed_mark() { return paths::daemon_directory() + "/closed"; }

// A checkpoint outlives a power cut, and so does an origin that waits to be told.
void write_out(const Store& store) {
  if (const auto directory = open_path(checkpoints_directory(), O_RDONLY)) fsync(directory->get());
  store.sync();
}

}  // namespace

Result<> take_step(const Core& core, const ContainerPtr& container, Event event,
                   const std::function<void(MovePart&)>& edit) {
  const std::optional<Step> from = container->record.move_step();
  const auto to = from ? next_step(*from, event) : std::nullopt;
  if (!from || !to) return fail(Cause::kState, "the move is over");
  MovePart moves = *container->record.moves;
  moves.transit->step = *to;
  if (edit) edit(moves);
  if (!must_be_stored(*from, *to)) {
    core.driver.edit<MovePart>(container) = std::move(moves);
    core.driver.save(container);
    return {};
  }
  TRY(core.driver.replace(container, std::move(moves)));
  if (*to == Step::kReceiving || container->record.moves->report.kind == api::MoveKind::kCheckpoint)
    write_out(core.store);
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

}  // namespace bobbin::daemon
