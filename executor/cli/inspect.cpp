// The commands that only look: ps, status, events, logs, wait.
#include <unistd.h>

#include "executor/cli/children.h"
#include "executor/cli/commands.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"
#include "executor/tasks/report.h"

namespace bobbin::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string or_dash(bool present, std::string value) { return present ? std::move(value) : "-"; }

std::vector<std::string> ps_row(const api::Container& container, bool with_usage, bool with_yarn) {
  std::vector<std::string> row = {container.id,
                                  container.user,
                                  std::string(name_of(container.state)),
                                  std::string(name_of(container.execution_type)),
                                  or_dash(container.pid != 0, text(container.pid)),
                                  or_dash(container.state == State::kComplete, text(container.exit_status))};
  const Usage usage = container.usage.value_or(Usage{});
  if (with_usage)
    row.insert(row.end(), {format_decimal(usage.cpu_seconds) + " s", format_size(usage.memory_bytes)});
  if (with_yarn) {
    row.insert(row.end(), {or_dash(container.application != container.id, container.application),
                           show_age(container.created_ms), show_allocation(container.limits)});
  }
  row.push_back(show_command(container.command, 50));
  return row;
}

// A service's live groups, and beneath each its live children.
void add_tree(const api::Container& service, Rows& rows) {
  constexpr uint32_t kShownPerGroup = 16;
  auto family = list_children(service.id).value_or(api::ChildrenReply{});
  std::erase_if(family.groups, [](const api::Group& each) { return each.alive == 0; });
  auto add = [&](const std::string& name, std::string_view state, const char* type, int pid, int status,
                 const std::string& note) {
    rows.push_back({name, service.user, std::string(state), type, or_dash(pid != 0, text(pid)),
                    or_dash(status != kStatusUnknown, text(status))});
    rows.back().resize(rows.front().size() - 1, "-");
    rows.back().push_back(note);
  };
  for (const api::Group& group : family.groups) {
    const bool last = &group == &family.groups.back();
    add(text(last ? "`- " : "|- ", group.name), name_of(group.state), "group", 0, group.exit_status,
        text(group.alive, " of ", group.size, " alive",
             group.alive > kShownPerGroup ? "; `bobbin child ls` lists all" : ""));
    const uint32_t most = std::min(group.alive, kShownPerGroup);
    uint32_t shown = 0;
    for (auto child = family.children.begin(); shown < most && child != family.children.end(); ++child) {
      if (child->group != group.name || child->state == State::kComplete) continue;
      add(text(last ? "   " : "|  ", ++shown == most ? "`- " : "|- ", child->id), name_of(child->state),
          "child", child->pid, child->exit_status, child->command);
    }
  }
}

std::string show_limits(const api::Limits& limits) {
  std::vector<std::string> parts;
  if (limits.memory_bytes) parts.push_back(format_size(*limits.memory_bytes) + " of memory");
  if (limits.cpus) parts.push_back(format_decimal(*limits.cpus) + (*limits.cpus == 1 ? " CPU" : " CPUs"));
  if (limits.pids) parts.push_back(text(*limits.pids, " processes"));
  return parts.empty() ? "none" : join(parts, ", ");
}

void add_usage(const api::Container& container, const Usage& usage, Rows& rows) {
  const bool live = container.state != State::kComplete;
  const std::string now =
      text(format_size(usage.memory_bytes), " resident, ", format_size(usage.swap_bytes), " swapped, ");
  rows.push_back({"memory", text(live ? now : "", format_size(usage.memory_peak_bytes), " at the peak")});
  rows.push_back({"cpu time", format_decimal(usage.cpu_seconds) + " s"});
  if (live) rows.push_back({"processes", text(usage.processes)});
  if (live && usage.oom_kills > 0)
    rows.push_back({"out of memory", text("the kernel has killed ", usage.oom_kills, " of its processes")});
}

std::string show_resource(const api::Localization& resource) {
  std::string state(name_of(resource.state));
  if (resource.state == api::LocalizationState::kPending && resource.bytes + resource.total_bytes > 0)
    state += text(", ", format_size(resource.bytes),
                  resource.total_bytes > 0 ? " of " + format_size(resource.total_bytes) : "");
  if (resource.staged) state += ", staged";
  return text(resource.name, " = ", resource.url, "  ", state, resource.diagnostics.empty() ? "" : ": ",
              resource.diagnostics);
}

Rows status_rows(const api::Container& container) {
  Rows rows = {{"id", container.id}, {"state", std::string(name_of(container.state))}};
  auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) rows.push_back({name, value});
  };
  if (container.paused_by) add("paused by", std::string(name_of(*container.paused_by)));
  add("waiting for", container.waiting_for.value_or(""));
  if (container.state == State::kComplete) add("exit status", text(container.exit_status));
  add("diagnostics", container.diagnostics);
  add("user", container.user);
  add("command", show_command(container.command, 1000));
  add("type", text(name_of(container.execution_type), container.service ? " service" : "",
                   container.nodemanager ? ", under the NodeManager" : ""));
  add("isolation", std::string(name_of(container.isolation)));
  add("image", container.image.value_or(""));
  add("limits", show_limits(container.limits));
  if (container.usage) add_usage(container, *container.usage, rows);
  if (container.pid != 0) add("pid", text(container.pid));
  if (container.pid != 0) add("cgroup", container.cgroup);
  add("work dir", container.work_dir);
  add("log dir", container.log_dir);
  if (container.application != container.id) add("application", container.application);
  for (const auto& each : container.localization) add("resource", show_resource(each));
  if (container.starts > 1) add("starts", text(container.starts));
  if (container.can_roll_back) add("upgrade", "not committed, so it can be rolled back");
  if (container.move) add("move", describe_move(*container.move));
  if (container.has_checkpoint) add("checkpoint", "kept, for `bobbin restore`");
  add("created", container.created_at);
  add("started", container.started_at.value_or(""));
  add("finished", container.finished_at.value_or(""));
  return rows;
}

std::string event_line(const api::Event& event) {
  const std::string status = event.state == State::kComplete ? text(" exit_status=", event.exit_status) : "";
  return printable(text(event.time, " ", event.id, " ", name_of(event.state), status,
                        event.diagnostics.empty() ? "" : " ", event.diagnostics));
}

// The worker ends by itself only if it has failed, or nobody reads its output any more.
Result<> follow_until_end(client::Client& daemon, const std::string& id, const Fd& worker) {
  const client::CallOptions call{
      {}, {}, worker.get(), [&]() -> Result<> { return fail(Cause::kInterrupted, "the worker has ended"); }};
  const auto ended = daemon.call_for_container("Wait", api::IdParameters{id}, call);
  if (!ended && ended.error().cause != Cause::kInterrupted && ended.error().cause != Cause::kNoSuchContainer)
    return Failure(ended.error());
  (void)send_bytes(worker, "finish");
  return {};
}

}  // namespace

Result<int> ps(const Options& options) {
  const auto containers =
      TRY(client::Client().call<api::ListReply>("List", api::ListParameters{options.usage})).containers;
  if (options.json) return print_json(containers).map([] { return 0; });
  Rows rows = {{"ID", "USER", "STATE", "TYPE", "PID", "EXIT", "COMMAND"}};
  if (options.usage) rows[0].insert(rows[0].end() - 1, {"CPU", "MEMORY"});
  const bool with_yarn = std::ranges::any_of(containers, &api::Container::nodemanager);
  if (with_yarn) rows[0].insert(rows[0].end() - 1, {"APPLICATION", "AGE", "ALLOCATION"});
  for (const auto& container : containers) {
    rows.push_back(ps_row(container, options.usage, with_yarn));
    if (container.service) add_tree(container, rows);
  }
  return print(table(rows)).map([] { return 0; });
}

Result<int> status(const Options& options) {
  const auto container =
      TRY(client::Client().call_for_container("Status", api::IdParameters{options.ids.front()}));
  TRY(options.json ? print_json(container) : print(table(status_rows(container))));
  return 0;
}

Result<int> events(const Options& options) {
  client::CallOptions call;
  call.on_reply = [&](const json::Value& reply) -> Result<> {
    const auto event = TRY(json::to<api::EventReply>(reply)).event;
    return event ? print((options.json ? json::print(json::from(*event)) : event_line(*event)) + "\n")
                 : Result<>();
  };
  TRY(client::Client().call<api::EventReply>("Events", api::Nothing{}, call));
  return 0;
}

Result<int> logs(const Options& options) {
  const std::string& id = options.ids.front();
  FdPair report = TRY(make_packet_pair());
  client::Client daemon;
  TRY(daemon.call_for_container("Logs", api::LogsParameters{id, options.follow},
                                {{STDOUT_FILENO, STDERR_FILENO, report.second.get()}}));
  report.second.close();
  if (options.follow) TRY(follow_until_end(daemon, id, report.first));
  auto copied = task::receive_report(report.first);
  if (!failed_with(copied, EPIPE)) TRY(context(std::move(copied), "read the logs of ", id));
  return 0;
}

Result<int> wait(const Options& options) {
  const auto ended = TRY(client::Client().call_for_container("Wait", api::IdParameters{options.ids.front()}));
  if (options.json) TRY(print_json(ended));
  if (!options.json && !ended.diagnostics.empty()) remark(text(ended.id, ": ", ended.diagnostics));
  return exit_code_of(ended);
}

}  // namespace bobbin::cli
