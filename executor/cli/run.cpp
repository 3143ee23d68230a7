// bobbin run
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <filesystem>

#include "executor/cli/children.h"
#include "executor/cli/commands.h"
#include "executor/cli/streams.h"
#include "executor/cli/terminal.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"
#include "executor/output/progress_bar.h"

namespace bobbin::cli {
namespace {

Result<Isolation> parse_isolation(const Options& options) {
  const auto named =
      enum_named<Isolation>(options.isolation.value_or(options.movable ? "movable" : "standard"));
  if (!named)
    return fail("unknown isolation ", quote(options.isolation.value_or("")),
                ": use hadoop, standard or movable");
  if (options.movable && named != Isolation::kMovable)
    return fail("--movable contradicts --isolation ", name_of(*named));
  return *named;
}

// The client chooses the id and a token, so that it can repeat the call if the daemon dies.
Result<api::Spec> make_spec(const Options& options) {
  const bool may_have_image =
      options.image || options.image_file || options.image_layout || !options.resources.empty();
  if (options.job.empty() && !may_have_image && !options.service.wanted)
    return fail("run: the command is missing: give it after `--`");
  api::Spec spec{options.id.value_or(random_hex(12)), options.user, options.job, options.environment};
  spec.execution_type = options.opportunistic ? ExecutionType::kOpportunistic : ExecutionType::kGuaranteed;
  if (options.isolation || options.movable) spec.isolation = TRY(parse_isolation(options));
  spec.image = options.image;
  spec.image_file = options.image_file;
  spec.image_layout = TRY(parse_layout(options));
  spec.limits = TRY(parse_limits(options));
  spec.attach = !options.detach;
  spec.auto_remove = spec.attach || options.remove;
  spec.keep_files = !options.remove;
  for (const std::string& each : options.mounts) {
    std::error_code error;
    const size_t colon = std::filesystem::is_directory(each, error) ? std::string::npos : each.rfind(':');
    const std::string source = std::filesystem::absolute(each.substr(0, colon), error).lexically_normal();
    spec.mounts.push_back({source, colon != std::string::npos ? each.substr(colon + 1) : source});
  }
  spec.token = random_hex(32);
  spec.resources = TRY(parse_resources(options));
  spec.application = options.application;
  TRY(make_service(options, spec));
  return spec;
}

void warn_of_hidden_files(const api::Spec& spec) {
  if (spec.isolation == Isolation::kHadoop || !spec.mounts.empty()) return;
  for (const std::string& word : spec.command) {
    if ((word.starts_with("/tmp/") || word.starts_with("/dev/shm/")) && access(word.c_str(), F_OK) == 0)
      return remark(text("the job has its own /tmp and /dev/shm, and will not see ", word, ": add --mount ",
                         split_path(word).parent));
  }
}

// The signal may overtake the Run that it concerns. If it cannot be delivered, a signal that ends a process
// ends this one, and the job with it.
Result<> forward_one(int32_t number, const Fd& signals, const std::string& id,
                     std::vector<int32_t>& pending) {
  const time_t asked_at = time(nullptr);
  // The same signal again, when the daemon has not answered for a while, gives up on it.
  const client::CallOptions meanwhile{
      {}, {}, signals.get(), [&]() -> Result<> {
        const int32_t next = TRY(next_signal(signals));
        if (next == number && next != SIGWINCH && time(nullptr) - asked_at > 1) _exit(128 + next);
        pending.push_back(next);
        return {};
      }};
  client::Client daemon;
  auto sent = daemon.call_for_container("Signal", api::SignalParameters{id, number}, meanwhile);
  for (int tries = 0; tries < 20 && !sent && sent.error().cause == Cause::kNoSuchContainer; ++tries) {
    usleep(5000);
    sent = daemon.call_for_container("Signal", api::SignalParameters{id, number}, meanwhile);
  }
  if (!sent && sent.error().cause != Cause::kState && number != SIGWINCH) _exit(128 + number);
  return {};
}

Result<> forward(const Fd& signals, const std::string& id) {
  std::vector<int32_t> pending = {TRY(next_signal(signals))};
  for (size_t done = 0; done < pending.size(); ++done) TRY(forward_one(pending[done], signals, id, pending));
  return {};
}

void say_why_it_waits(const api::Container& container) {
  if (container.waiting_for && isatty(STDERR_FILENO) != 0)
    remark(text(container.id, " waits for ", *container.waiting_for));
}

Result<> hear_early_reply(const json::Value& reply, ProgressBar& bar) {
  const auto container = TRY(json::to<api::Container>(reply["container"]));
  container.state == State::kLocalizing ? bar.show(container.localization) : bar.clear();
  if (container.state == State::kPreparing && ProgressBar::is_wanted()) bar.show("loading the image");
  if (container.state == State::kQueued) say_why_it_waits(container);
  return {};
}

Result<int> run_attached(const api::Spec& spec) {
  TRY(lend_standard_streams());
  const Fd signals = TRY(catch_signals(kForwarded));
  const FdPair lifeline = TRY(make_pipe());
  ProgressBar bar;
  const client::CallOptions call{{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, lifeline.first.get()},
                                 [&](const json::Value& reply) { return hear_early_reply(reply, bar); },
                                 signals.get(),
                                 [&] { return forward(signals, spec.id.value_or("")); }};
  const api::RunParameters asked{spec, true, !spec.resources.empty() && ProgressBar::is_wanted()};
  const auto ended = TRY(client::Client().call_for_container("Run", asked, call));
  if (!ended.diagnostics.empty()) remark(ended.diagnostics);
  return exit_code_of(ended);
}

Result<int> run_detached(const api::Spec& spec, bool json) {
  const auto container = TRY(client::Client().call_for_container("Run", api::RunParameters{spec, false}));
  if (container.state == State::kComplete && container.starts == 0) {
    remark(container.diagnostics);
    return exit_code_of(container);
  }
  if (container.state == State::kComplete && container.service) {
    remark(text("the service ", container.id, " has ended with status ", container.exit_status, ": ",
                container.diagnostics.empty() ? text("see `bobbin logs ", container.id, "`")
                                              : container.diagnostics));
    return container.exit_status != 0 ? exit_code_of(container) : kStatusBobbinFailed;
  }
  if (!json) say_why_it_waits(container);
  TRY(json ? print_json(container) : print(printable(container.id) + "\n"));
  return 0;
}

}  // namespace

Result<api::Limits> parse_limits(const Options& options) {
  api::Limits limits;
  if (options.memory) limits.memory_bytes = TRY(context(parse_size(*options.memory), "--memory"));
  if (options.cpus) limits.cpus = TRY(context(parse_cpus(*options.cpus), "--cpus"));
  if (options.pids) limits.pids = parse_number<uint32_t>(*options.pids);
  if (options.pids && !limits.pids) return fail("--pids: ", quote(*options.pids), " is not a whole number");
  return limits;
}

Result<int> run(const Options& options) {
  if (options.json && !options.detach)
    return fail("run: --json needs -d, since standard output is the job's");
  const api::Spec spec = TRY(make_spec(options));
  warn_of_hidden_files(spec);
  return options.detach ? run_detached(spec, options.json) : run_attached(spec);
}

}  // namespace bobbin::cli
