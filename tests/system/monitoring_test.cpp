// bobbin top, and the metrics.
#include <arpa/inet.h>
#include <unistd.h>

#include "tests/system/harness/scheduling.h"
#include "tests/system/harness/web.h"

namespace bobbin::test {
namespace {

constexpr const char* kPromtool = "/var/cache/bobbin-lab/promtool";

// `labels` is a JSON object.
double metric(const std::string& name, const std::string& labels = "{}") {
  for (const Json& series : Json::parse(expect_ok(cli({"metrics", "--json"}, "bob"))).items()) {
    if (series["name"].text() == "bobbin_" + name && series["labels"].dump() == Json::parse(labels).dump())
      return series["value"].real();
  }
  fail("there is no " + name + labels);
}

sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

Descriptor call(uint16_t port) {
  Descriptor caller(must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_in address = loopback(port);
  must(connect(caller.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "connect");
  return caller;
}

std::string ask(uint16_t port, const std::string& request) {
  const Descriptor caller = call(port);
  must(send(caller.get(), request.data(), request.size(), MSG_NOSIGNAL), "send");
  std::string response;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0;
       wait_readable(caller.get()) && (size = read(caller.get(), buffer.data(), buffer.size())) > 0;)
    response.append(buffer.data(), size);
  return response;
}

// The lines of /proc/net/tcp and tcp6 for the daemon's sockets.
Words daemons_ports() {
  const long pid = daemon_pid();
  Words found;
  for (const std::string& line : split(read_file(proc(pid, "net/tcp")) + read_file(proc(pid, "net/tcp6")))) {
    for (const std::string& number : list_directory(proc(pid, "fd"))) {
      if (read_link(proc(pid, "fd/" + number)) == "socket:[" + split(line, ' ').at(9) + "]")
        found.push_back(line);
    }
  }
  return found;
}

TEST(metrics, count_what_has_happened_and_name_no_user) {
  configure_bobbin("capacity.cpus=1");
  expect_ok(run_job({"true"}));
  expect_exit(run_job({"false"}), 1);
  submit("spare", opportunistic("1"));
  submit("urgent", guaranteed("0.25"));
  EVENTUALLY_EQ(states(), "spare:PAUSED urgent:RUNNING");
  EXPECT_EQ(metric("containers", R"({"state":"PAUSED","execution_type":"OPPORTUNISTIC"})"), 1);
  EXPECT_EQ(metric("containers", R"({"state":"RUNNING","execution_type":"GUARANTEED"})"), 1);
  EXPECT_EQ(metric("endings_total", R"({"outcome":"succeeded"})"), 1);
  EXPECT_EQ(metric("endings_total", R"({"outcome":"failed"})"), 1);
  EXPECT_EQ(metric("preemptions_total", R"({"action":"pause"})"), 1);
  EXPECT_EQ(metric("preemptions_total", R"({"action":"kill"})"), 0);
  EXPECT_EQ(metric("start_delay_seconds_bucket", R"({"le":"+Inf"})"), 4);
  EXPECT_EQ(metric("pause_duration_seconds_count"), 1);
  EXPECT_EQ(metric("allocated_cpus"), 0.25);
  for (const char* word : {"alice", "urgent"}) EXPECT_LACKS(expect_ok(cli({"metrics"})), word);
}

TEST(metrics, follow_containers_through_an_update_a_new_daemon_and_their_removal) {
  auto expect_counts = [](double guaranteed, double opportunistic, long in_all) {
    EXPECT_EQ(metric("containers", R"({"state":"RUNNING","execution_type":"GUARANTEED"})"), guaranteed);
    EXPECT_EQ(metric("containers", R"({"state":"RUNNING","execution_type":"OPPORTUNISTIC"})"), opportunistic);
    EXPECT_EQ(Json::parse(expect_ok(cli({"daemon", "status", "--json"})))["containers"].number(), in_all);
  };
  start("job", {"sleep", "1000"}, {"--opportunistic"});
  expect_counts(0, 1, 1);
  expect_ok(cli({"update", "job", "--guaranteed"}));
  expect_counts(1, 0, 1);
  stop_daemon();
  expect_ok(cli({"daemon", "start"}));
  expect_counts(1, 0, 1);
  expect_ok(cli({"kill", "job"}));
  expect_counts(0, 0, 1);
  expect_ok(cli({"rm", "job"}));
  expect_counts(0, 0, 0);
}

HOST_TEST(metrics, pass_promtool) {
  if (!exists(kPromtool)) skip("promtool is missing: `make test-system` fetches it");
  expect_ok(run_job({"true"}));
  auto check = [](const std::string& page) {
    Process promtool({{kPromtool, "check", "metrics"}});
    promtool.write_input(page);
    return promtool.finish();
  };
  const std::string page = expect_ok(cli({"metrics"}));
  EXPECT_CONTAINS(page, "bobbin_containers{");
  expect_ok(check(page));
  EXPECT_NE(check(page + "bobbin_without_help 1\n").status, 0);
}

constexpr const char* kDocs = "/var/opt/bobbin/tests/manual/docs/";

// Has promtool evaluate each query over an hour in which this node's real series have grown.
Outcome expect_samples_from(const Words& queries) {
  std::string test = "tests:\n- interval: 1m\n  input_series:\n";
  for (const std::string& line : split(expect_ok(cli({"metrics"})))) {
    if (!line.starts_with('#'))
      test += "  - {series: '" + line.substr(0, line.rfind(' ')) + "', values: 1+1x60}\n";
  }
  test += "  promql_expr_test:\n";
  for (const std::string& query : queries)
    test += "  - {eval_time: 1h, exp_samples: [{value: 1}], expr: 'count(" + query + ") > bool 0'}\n";
  write_file(scratch("test.yml"), test);
  return run({{kPromtool, "test", "rules", scratch("test.yml")}});
}

HOST_TEST(metrics, answer_every_query_of_the_dashboard) {
  if (!exists(kPromtool)) skip("promtool is missing: run tests/system/fetch-promtool");
  Words queries;
  for (const Json& panel :
       Json::parse(read_file(kDocs + std::string("bobbin-dashboard.json")))["panels"].items()) {
    std::string query = panel["targets"].items().at(0)["expr"].text();
    if (const size_t range = query.find("$__range"); range != std::string::npos)
      query.replace(range, 8, "1h");
    queries.push_back(query);
  }
  EXPECT(!queries.empty());
  expect_ok(expect_samples_from(queries));
  EXPECT_NE(expect_samples_from({R"(bobbin_endings_total{outcome="misspelt"})"}).status, 0);
}

HOST_TEST(metrics, have_every_series_that_an_alert_names) {
  if (!exists(kPromtool)) skip("promtool is missing: run tests/system/fetch-promtool");
  const std::string path = kDocs + std::string("bobbin-alerts.yml");
  expect_ok(run({{kPromtool, "check", "rules", path}}));
  expect_ok(
      expect_samples_from(split(expect_ok(run({{"grep", "-oE", "bobbin_[a-z_]+([{][^}]*[}])?", path}})))));
}

TEST(metrics, are_on_the_network_only_when_configured_and_then_on_loopback) {
  EXPECT_EQ(daemons_ports(), Words{});
  const auto port = static_cast<uint16_t>(free_port());
  configure_bobbin("metrics.listen=" + std::to_string(port));
  EXPECT_CONTAINS(daemons_ports().at(0), " 0100007F:");
  std::vector<Descriptor> idle;
  while (idle.size() < 40) idle.push_back(call(port));
  const std::string response = ask(port, "GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n");
  const std::string body = response.substr(response.find("\r\n\r\n") + 4);
  EXPECT(response.starts_with("HTTP/1.1 200 OK\r\n"));
  EXPECT_CONTAINS(response, "Content-Length: " + std::to_string(body.size()) + "\r\n");
  EXPECT_EQ(body, expect_ok(cli({"metrics"})));
  EXPECT(ask(port, "POST /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
  EXPECT(ask(port, std::string((16 << 10) + 1, 'x')).starts_with("HTTP/1.1 431"));
}

HOST_TEST(metrics, doctor_says_whether_their_port_is_served) {
  const std::string port = std::to_string(free_port());
  configure_bobbin("metrics.listen=" + port);
  EXPECT_CONTAINS(expect_ok(cli({"doctor", "--quick"})), "they are served on 127.0.0.1:" + port);
  stop_daemon();
  const Process other({{"python3", "-um", "http.server", "--bind", "127.0.0.1", port}});
  EVENTUALLY(contains(other.out(), "Serving"));
  EXPECT_CONTAINS(expect_ok(cli({"doctor", "--quick"})), "another program answers there");
}

TEST(top, shows_who_uses_the_cpu_and_the_memory) {
  start("busy", {kProbe, "spin", "1000000"}, {"--cpus", "0.5"});
  const Gate gate;
  start_holding("large", "random", 24, gate, opportunistic("", "64M"));
  expect_ok(cli({"pause", "large"}));
  start("done", {"true"});
  exit_status_of("done");
  const Words frames = split(expect_ok(cli({"top", "--json", "--count", "2", "--interval", "300ms"})));
  EXPECT_EQ(frames.size(), 2);
  const Json frame = Json::parse(frames.at(1));
  const auto rows = frame["containers"].items();
  EXPECT_EQ(rows.at(0)["id"].text() + rows.at(1)["state"].text(), "busyPAUSED");
  EXPECT(rows[0]["cpu_percent"].real() > 0 && rows[0]["cpu_percent"].real() < 90);
  EXPECT_GE(rows[1]["usage"]["memory_bytes"].number() + rows[1]["usage"]["swap_bytes"].number(), 24 * kMiB);
  EXPECT_EQ(frame["complete"].number(), 1);
  const std::string page = expect_ok(cli({"top", "--sort", "memory", "--interval", "100ms"}, "alice"));
  EXPECT_CONTAINS(page, "1 RUNNING, 1 PAUSED, 1 COMPLETE");
  if (!has_swap()) EXPECT(page.find("large") < page.find("busy"));
  EXPECT_LACKS(page, "\033");
  EXPECT_CONTAINS(expect_ok(cli({"top", "--interval", "100ms"}, "bob")), "no containers");
  if (!exists(cgroup_of("busy") + "/cpu.pressure")) return;
  start("crowd", {"sh", "-c", "for i in $(seq $(($(nproc) + 2))); do yes >/dev/null & done; wait"},
        {"--cpus", "0.2"});
  auto waits = [] {
    for (const Json& row :
         Json::parse(expect_ok(cli({"top", "--json", "--interval", "200ms"})))["containers"].items()) {
      if (row["pressure"]["cpu"].real() > 0) return true;
    }
    return false;
  };
  EVENTUALLY(waits());
}

HOST_TEST(top, is_live_on_a_terminal_and_has_no_colour_under_no_color) {
  for (const std::string& setting : Words{"NO_COLOR=", "NO_COLOR=1"}) {
    Process view(
        {{"env", setting, "TERM=xterm", "script", "-qec", "bobbin top --interval 100ms", "/dev/null"}});
    view.wait_for_output("no containers");
    start("late", {"sleep", "1000"});
    view.wait_for_output("late");
    view.write_input("q");
    view.wait_for_output("\033[?1049l");
    EXPECT_EQ(contains(expect_ok(view.finish()), "\033[7m"), setting == "NO_COLOR=");
    expect_ok(cli({"rm", "-f", "late"}));
  }
}

TEST(top, refuses_options_that_make_no_sense) {
  for (const char* option : {"--interval=1ms", "--interval=soon", "--count=-1", "--sort=size"})
    expect_refusal(cli({"top", option}), {split(option, '=').at(0)});
}

}  // namespace
}  // namespace bobbin::test
