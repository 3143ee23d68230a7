#include "executor/cli/children.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "executor/api/peer_list.h"
#include "executor/api/service.h"
#include "executor/cli/commands.h"
#include "executor/cli/stopwatch.h"
#include "executor/client/client.h"
#include "executor/json/units.h"
#include "executor/output/output.h"
#include "executor/tasks/report.h"

namespace bobbin::cli {
namespace {

Result<uint32_t> parse_whole(const std::string& given, const char* what) {
  if (const auto number = parse_number<uint32_t>(given)) return *number;
  return fail(what, ": ", quote(given), " is not a whole number");
}

Result<api::Selection> parse_selection(const Options& options) {
  api::Selection selection{options.ids.front(), {}, options.child.group};
  if (options.child.id) selection.child = TRY(parse_whole(*options.child.id, "the child's id"));
  return selection;
}

Result<int> show(const api::Outcome& outcome, const Options& options) {
  if (options.json) TRY(print_json(outcome));
  if (!options.json && !outcome.diagnostics.empty()) remark(outcome.diagnostics);
  return outcome.exit_status;
}

Result<Fd> catch_term() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return own(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd");
}

// To the NodeManager this process is the child: it ends with the child's status, and a TERM stops the child.
Result<int> stand_in(const api::Selection& child, const Fd& term, const Options& options) {
  const client::CallOptions until_term{
      {}, {}, term.get(), []() -> Result<> { return fail_with_errno(EINTR, "wait"); }};
  auto ended = client::Client(client::OnDemand::kOrWait)
                   .call<api::Outcome>(api::children_method("Wait"), child, until_term);
  if (failed_with(ended, EINTR))
    ended = client::Client(client::OnDemand::kOrWait).call<api::Outcome>(api::children_method("Stop"), child);
  return show(TRY(std::move(ended)), options);
}

Result<api::StartChildrenParameters> parse_start(const Options& options) {
  if (options.job.empty()) return fail("child start: the command is missing: give it after `--`");
  const ChildOptions& child = options.child;
  api::StartChildrenParameters asked{options.ids.front(), child.group.value_or(api::kDefaultGroup), 1,
                                     options.job, options.environment};
  if (child.count) asked.count = TRY(parse_whole(*child.count, "-n"));
  asked.limits = TRY(parse_limits(options));
  asked.end_on_failure = child.end_on_failure;
  asked.local = child.local;
  asked.token = random_hex(32);
  asked.container = child.stand_in;
  return asked;
}

// A NodeManager may launch a child's container ahead of its service's.
Result<api::StartChildrenReply> start(client::Client& daemon, const api::StartChildrenParameters& asked) {
  constexpr int kTries = 300;
  constexpr useconds_t kStep = 100'000;
  for (int tries = 1;; ++tries) {
    auto started = daemon.call<api::StartChildrenReply>(api::children_method("Start"), asked);
    if (started || !asked.container || started.error().cause != Cause::kNoSuchContainer || tries == kTries)
      return started;
    usleep(kStep);
  }
}

// The group knows which failure came first, but speaks for this launch only if it has had no other.
Result<api::Outcome> await_launch(const std::string& service, const api::StartChildrenReply& launch) {
  client::Client daemon(client::OnDemand::kOrWait);
  api::Outcome first_failure;
  for (uint32_t id = launch.first; id < launch.first + launch.count; ++id) {
    const auto ended =
        TRY(daemon.call<api::Outcome>(api::children_method("Wait"), api::Selection{service, id}));
    if (first_failure.exit_status == 0 && ended.exit_status != 0)
      first_failure = {ended.exit_status, text("child ", id, " ended with status ", ended.exit_status,
                                               ended.diagnostics.empty() ? "" : ": ", ended.diagnostics)};
  }
  const auto family = list_children(service).value_or(api::ChildrenReply{});
  const bool is_latest =
      std::none_of(family.children.begin(), family.children.end(), [&](const api::Child& each) {
        return each.group == launch.group && each.id >= launch.first + launch.count;
      });
  for (const api::Group& group : family.groups) {
    if (is_latest && group.name == launch.group && group.size == launch.count)
      return api::Outcome{group.exit_status, group.diagnostics};
  }
  return first_failure;
}

std::string children_table(const api::ChildrenReply& reply) {
  std::vector<std::vector<std::string>> groups = {{"GROUP", "STATE", "ALIVE", "EXIT", "DIAGNOSTICS"}};
  auto status = [](int32_t known) { return known == kStatusUnknown ? "-" : text(known); };
  for (const api::Group& group : reply.groups) {
    groups.push_back({group.name, std::string(name_of(group.state)), text(group.alive, "/", group.size),
                      status(group.exit_status), group.diagnostics});
  }
  std::vector<std::vector<std::string>> children = {{"CHILD", "GROUP", "STATE", "PID", "EXIT", "COMMAND"}};
  for (const api::Child& child : reply.children) {
    children.push_back({text(child.id), child.group, std::string(name_of(child.state)),
                        child.pid != 0 ? text(child.pid) : "-", status(child.exit_status), child.command});
  }
  return text(table(groups), "\n", table(children));
}

}  // namespace

Result<int> child_start(const Options& options) {
  const auto asked = TRY(parse_start(options));
  const Fd term = asked.container ? TRY(catch_term()) : Fd();
  client::Client daemon(asked.container ? client::OnDemand::kOrWait : client::OnDemand::kYes);
  const auto started = TRY(start(daemon, asked));
  if (started.exit_status != 0)
    return show({started.exit_status, "no child was started: " + started.diagnostics}, options);
  if (asked.container) return stand_in({asked.id, started.first}, term, options);
  if (options.wait) return show(TRY(await_launch(asked.id, started)), options);
  std::string ids;
  for (uint32_t id = started.first; id < started.first + started.count; ++id) ids += text(id, "\n");
  TRY(options.json ? print_json(started) : print(ids));
  return 0;
}

Result<int> child_stop(const Options& options) {
  const api::Selection chosen = TRY(parse_selection(options));
  const auto outcome = TRY(client::Client().call<api::Outcome>(
      api::children_method("Stop"),
      api::StopChildrenParameters{chosen.id, chosen.child, chosen.group, options.force},
      Stopwatch("stopping").options()));
  if (options.json) TRY(print_json(outcome));
  return 0;
}

Result<int> child_wait(const Options& options) {
  return show(
      TRY(client::Client().call<api::Outcome>(api::children_method("Wait"), TRY(parse_selection(options)))),
      options);
}

Result<api::ChildrenReply> list_children(const std::string& service) {
  return client::Client().call<api::ChildrenReply>(api::children_method("List"), api::IdParameters{service});
}

Result<int> child_ls(const Options& options) {
  const auto reply = TRY(list_children(options.ids.front()));
  TRY(options.json ? print_json(reply) : print(children_table(reply)));
  return 0;
}

Result<int> child_logs(const Options& options) {
  const api::Selection chosen = TRY(parse_selection(options));
  FdPair report = TRY(make_packet_pair());
  TRY(client::Client().call<api::Nothing>(api::children_method("Logs"),
                                          api::ChildLogsParameters{chosen.id, chosen.child.value_or(0)},
                                          {{STDOUT_FILENO, STDERR_FILENO, report.second.get()}}));
  report.second.close();
  auto copied = task::receive_report(report.first);
  if (!failed_with(copied, EPIPE)) TRY(context(std::move(copied), "read the child's logs"));
  return 0;
}

Result<> make_service(const Options& options, api::Spec& spec) {
  const ServiceOptions& given = options.service;
  if (!given.wanted) {
    if (given.timeout || given.peers || given.secret_file)
      return fail("run: --service-timeout, --peers and --secret-file need --service");
    return {};
  }
  api::ServiceSpec& service = spec.service.emplace();
  if (given.timeout)
    service.timeout_ms = TRY(context(parse_duration_ms(*given.timeout), "--service-timeout"));
  if (!given.peers && !given.secret_file) return {};
  if (!given.peers || !given.secret_file) return fail("run: --peers and --secret-file go together");
  TRY(context(service::parse_peers(*given.peers), "--peers"));
  const Fd file = TRY(
      own(open(given.secret_file->c_str(), O_RDONLY | O_CLOEXEC), "open ", printable(*given.secret_file)));
  const std::string secret(trim(TRY(context(read_all(file, service::kMaxSecretBytes), "--secret-file"))));
  TRY(context(service::check_secret(secret), "--secret-file"));
  spec.environment.push_back(text(api::kPeersVariable, "=", *given.peers));
  spec.environment.push_back(text(api::kSecretVariable, "=", secret));
  return {};
}

}  // namespace bobbin::cli
