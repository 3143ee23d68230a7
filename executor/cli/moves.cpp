// The commands that save and move containers: checkpoint, restore, relocate, settle, drain.
#include "executor/api/moves.h"

#include <unistd.h>

#include <cstdio>

#include "executor/api/address.h"
#include "executor/cli/commands.h"
#include "executor/cli/many.h"
#include "executor/cli/reboot.h"
#include "executor/cli/stopwatch.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"
#include "executor/output/progress_bar.h"

namespace bobbin::cli {
namespace {

using client::Client;

Result<std::optional<uint32_t>> deadline_of(const Options& options) {
  if (!options.deadline) return std::nullopt;
  return TRY(context(parse_duration_ms(*options.deadline), "--deadline"));
}

Result<api::MoveMode> mode_of(const Options& options) {
  if (const auto mode = enum_named<api::MoveMode>(options.mode.value_or("auto"))) return *mode;
  return fail(Cause::kInvalid, "--mode ", quote(options.mode.value_or("")),
              " is not one of auto, live, restart");
}

template <class Parameters>
Result<api::Container> call_with_progress(std::string_view method, const Parameters& asked,
                                          std::vector<int> descriptors = {}) {
  ProgressBar bar;
  client::CallOptions call{std::move(descriptors)};
  if (ProgressBar::is_wanted()) {
    call.on_reply = [&](const json::Value& reply) -> Result<> {
      const auto container = TRY(json::to<api::Container>(reply["container"]));
      const api::Move move = container.move.value_or(api::Move{});
      bar.show(container.waiting_for
                   ? "waiting for " + *container.waiting_for
                   : text(name_of(move.phase), ": round ", move.rounds + 1, ", ", format_size(move.bytes)));
      return {};
    };
  }
  return Client().call_for_container(api::moves_method(method), asked, call);
}

Result<int> report(const Options& options, const api::Container& container) {
  if (container.move && container.move->phase == api::MovePhase::kUnsettled && container.waiting_for)
    remark(text("warning: ", *container.waiting_for, "; its copy ends when it does"));
  if (container.move && container.move->kind == api::MoveKind::kIn && container.state == State::kComplete)
    remark(text(container.id, " has already ended there, with status ", container.exit_status));
  if (container.saved_for == api::SavedFor::kPreemption && !options.json)
    return print(text(container.id, ": ", kStaysOnDisk, "\n")).map([] { return 0; });
  if (options.json) return print_json(container).map([] { return 0; });
  return print(printable(text(container.id, ": ", describe_move(container.move.value_or(api::Move{})))) +
               "\n")
      .map([] { return 0; });
}

// Nothing bears the file's name until it is whole, and what has been written is never thrown away.
Result<api::Container> checkpoint_to(const std::string& path, const api::CheckpointParameters& asked) {
  struct stat there {};
  if (stat(path.c_str(), &there) == 0 && !S_ISREG(there.st_mode))
    return fail(Cause::kInvalid, "--export ", quote(path), " exists, and is not a regular file");
  const std::string draft = text(path, ".tmp-", random_hex(6));
  const Fd file = TRY(context(open_path(draft, O_WRONLY | O_CREAT | O_EXCL, 0600), "--export"));
  auto saved = call_with_progress("Checkpoint", asked, {file.get()});
  if (!saved) unlink(draft.c_str());
  if (saved)
    TRY(check(std::rename(draft.c_str(), path.c_str()), "the checkpoint is in ", draft, ": rename it to ",
              path));
  return saved;
}

struct Drained {
  std::string id;
  std::string outcome;  // moved, failed, or left
  std::string detail;
  std::optional<api::Move> move;
  BOBBIN_FIELDS(id, outcome, detail, move)
};

std::optional<std::string> why_left(const api::Container& container) {
  if (container.nodemanager)
    return text("only its ApplicationMaster can move it (user ", container.user, ")");
  if (container.service) return "it is a service, whose children cannot follow a move";
  if (container.state == State::kCheckpointed) return "it is CHECKPOINTED: restore it, and drain again";
  return std::nullopt;
}

// Each container starts at another target, and tries them all.
Drained drain_one(const api::Container& container, api::SendAwayParameters asked,
                  const std::vector<std::string>& targets, size_t first) {
  if (const auto why = why_left(container)) return {container.id, "left", *why};
  std::vector<std::string> failures;
  asked.id = container.id;
  for (size_t index = 0; index < targets.size(); ++index) {
    asked.to = targets[(first + index) % targets.size()];
    const auto moved =
        Client().call_for_container(api::moves_method("SendAway"), asked,
                                    Stopwatch(text("moving ", asked.id, " to ", asked.to)).options());
    if (moved) return {container.id, "moved", describe_move(moved->move.value_or(api::Move{})), moved->move};
    failures.push_back(moved.error().message);
  }
  const auto now = Client().call_for_container("Status", api::IdParameters{container.id});
  const bool ended = now ? now->state == State::kComplete : now.error().cause == Cause::kNoSuchContainer;
  return ended ? Drained{container.id, "ended", "it ended meanwhile"}
               : Drained{container.id, "failed", join(failures, "; ")};
}

// Those that wait go first, since they would take the room that the others leave.
Result<std::vector<api::Container>> containers_to_drain() {
  auto containers =
      TRY(list_containers([](const api::Container& each) { return each.state != State::kComplete; }));
  std::stable_partition(containers.begin(), containers.end(),
                        [](const api::Container& each) { return each.state != State::kRunning; });
  return containers;
}

}  // namespace

Result<int> checkpoint(const Options& options) {
  const auto deadline = TRY(deadline_of(options));
  if (options.ids.empty() != options.every) return fail(Cause::kInvalid, "checkpoint: give an ID, or --all");
  if ((options.every || options.only_check) &&
      (options.file || options.leave_running || options.every == options.only_check))
    return fail(Cause::kInvalid,
                "checkpoint: --all and --check go with neither each other, --export nor --leave-running");
  if (options.every) return checkpoint_all(options, deadline);
  const api::CheckpointParameters asked{
      options.ids.front(), options.leave_running, deadline, random_hex(32), false, options.only_check};
  if (options.only_check) {
    const auto tried = TRY(call_with_progress("Checkpoint", asked));
    return (options.json ? print_json(tried) : print(tried.id + ": it can be saved\n")).map([] { return 0; });
  }
  return report(options, TRY(options.file ? checkpoint_to(*options.file, asked)
                                          : call_with_progress("Checkpoint", asked)));
}

Result<int> restore(const Options& options) {
  const auto deadline = TRY(deadline_of(options));
  if ((options.ids.empty() && !options.file) != options.every || (options.at_boot && !options.every))
    return fail(Cause::kInvalid, "restore: give an ID, --import FILE, or --all");
  if (options.every) return restore_all(options, deadline);
  if (!options.file)
    return report(options,
                  TRY(call_with_progress(
                      "Restore", api::RestoreParameters{options.ids.front(), deadline, random_hex(32)})));
  const Fd file = TRY(context(open_path(*options.file, O_RDONLY), "--import"));
  const auto id = options.ids.empty() ? std::nullopt : std::optional(options.ids.front());
  return report(options, TRY(call_with_progress("Import", api::ImportParameters{id, deadline, random_hex(32)},
                                                {file.get()})));
}

Result<int> relocate(const Options& options) {
  if (options.cancel) {
    const auto cancelled =
        TRY(Client().call_for_container(api::moves_method("Cancel"), api::IdParameters{options.ids.front()}));
    if (options.json && !cancelled.id.empty()) TRY(print_json(cancelled));
    return 0;
  }
  if (!options.from) return fail(Cause::kInvalid, "relocate: --from HOST:PORT is required");
  api::RelocateParameters asked{{options.ids.front(), *options.from}, random_hex(32)};
  asked.origin.mode = TRY(mode_of(options));
  asked.origin.deadline_ms = TRY(deadline_of(options));
  asked.origin.keep_origin = options.keep_origin;
  asked.origin.break_connections = options.break_connections;
  return report(options, TRY(call_with_progress("Relocate", asked)));
}

Result<int> settle(const Options& options) {
  if (options.moved == options.stay) return fail(Cause::kInvalid, "settle: give one of --stay and --moved");
  const auto settled = TRY(Client().call_for_container(
      api::moves_method("Settle"), api::SettleParameters{options.ids.front(), options.moved}));
  if (settled.move && settled.move->kind == api::MoveKind::kIn)
    remark(text(settled.move->peer, " will not be told: if it comes back, settle ", settled.id,
                " there too, or kill it after a restart"));
  if (options.json) TRY(print_json(settled));
  return 0;
}

// One move to each target at a time.
Result<int> drain(const Options& options) {
  if (options.open == !options.targets.empty())
    return fail(Cause::kInvalid, "drain: give either --to HOST:PORT or --open");
  for (const std::string& target : options.targets) TRY(context(Address::parse(target), "--to"));
  api::SendAwayParameters asked;
  asked.mode = TRY(mode_of(options));
  asked.deadline_ms = TRY(deadline_of(options));
  asked.break_connections = options.break_connections;
  TRY(Client().call<api::Nothing>(api::moves_method("SetOpen"), api::SetOpenParameters{options.open}));
  if (options.open) return options.json ? print_json(std::vector<Drained>()).map([] { return 0; }) : 0;
  const auto containers = TRY(containers_to_drain());
  std::vector<Drained> drained(containers.size());
  work_in_lanes(containers.size(), options.targets.size(), [&](size_t index, size_t lane) {
    const Drained& each = drained[index] = drain_one(containers[index], asked, options.targets, lane);
    if (!options.json)
      (void)print(
          printable(text(each.id, ": ", each.outcome == "moved" ? "" : each.outcome + ": ", each.detail)) +
          "\n");
  });
  const size_t left = TRY(containers_to_drain()).size();  // a NodeManager may have launched more
  TRY(options.json
          ? print_json(drained)
          : print(left == 0 ? "the node is empty\n"
                            : text(left, left == 1 ? " container is" : " containers are", " still here\n")));
  return left == 0 ? 0 : 1;
}

}  // namespace bobbin::cli
