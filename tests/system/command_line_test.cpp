// Help, bad arguments, and what reaches the job.
#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

TEST(command_line, prints_its_version) {
  daemon_pid();
  const std::string version = Json::parse(expect_ok(cli({"daemon", "status", "--json"})))["version"].text();
  EXPECT_CONTAINS(version, ".");
  EXPECT_CONTAINS(expect_ok(cli({"--version"}, "alice")), version);
}

Words commands_in(const std::string& help) {
  Words names;
  const size_t start = std::min(help.find("Subcommands:"), help.find("SUBCOMMANDS:"));
  if (start == std::string::npos) return names;
  for (const std::string& line : split(help.substr(start, help.find("Example", start) - start))) {
    if (line.starts_with("  ") && line[2] != ' ') names.push_back(split(line, ' ').at(0));
  }
  return names;
}

// The rest print a job's own bytes, or are the plug-in's.
TEST(command_line, every_command_that_reports_has_json) {
  Words without;
  for (const std::string& name : commands_in(expect_ok(cli({"--help"})))) {
    const std::string help = expect_ok(cli({name, "--help"}));
    if (commands_in(help).empty() && !contains(help, "  --json")) without.push_back(name);
    for (const std::string& inner : commands_in(help)) {
      if (!contains(expect_ok(cli({name, inner, "--help"})), "  --json"))
        without.push_back((name + " ").append(inner));
    }
  }
  EXPECT_EQ(sorted(without), (Words{"cache attributes", "child logs", "exec", "link", "logs", "preempt",
                                    "preempted", "prepare", "read", "settings"}));
}

HOST_TEST(command_line, long_work_shows_its_progress_on_a_terminal_only) {
  configure_bobbin("kill.grace.ms=1300");
  for (const char* id : {"seen", "piped"}) start(id, {"sh", "-c", "trap '' TERM; echo ready; sleep 1000"});
  EVENTUALLY(!stdout_of("seen").empty() && !stdout_of("piped").empty());
  Process piped({{"bobbin", "kill", "piped"}});
  EXPECT_CONTAINS(expect_ok(run({{"script", "-qec", "bobbin kill seen", "/dev/null"}})), "killing seen: ");
  EXPECT_EQ(piped.finish().err, "");
}

TEST(command_line, every_command_has_help_with_an_example) {
  const std::string overview = expect_ok(cli({"--help"}, "alice"));
  EXPECT_GE(commands_in(overview).size(), 30);
  for (const std::string& name : commands_in(overview)) {
    const Note note(name);
    const std::string help = expect_ok(cli({name, "--help"}, "alice"));
    EXPECT_CONTAINS(help, "Example");
    EXPECT_CONTAINS(help.substr(help.find("Example")), "bobbin " + name);
  }
}

TEST(command_line, a_wrong_argument_is_named) {
  expect_refusal(cli({"frobnicate"}), {"frobnicate"});
  expect_refusal(cli({"ps", "--frobnicate"}), {"--frobnicate"});
  expect_refusal(cli({"run", "--", "true"}), {"--user"});
  expect_refusal(cli({"status"}), {});
  expect_refusal(run_job({"true"}, {"--isolation", "total"}), {"total"});
  expect_refusal(run_job({"true"}, {"--env", "NO_VALUE"}), {"NO_VALUE"});
}

TEST(command_line, a_limit_that_makes_no_sense_is_refused) {
  for (const char* option :
       {"--memory=lots", "--memory=-1", "--memory=99999999999999999999G", "--memory=17179869185G",
        "--cpus=many", "--cpus=-1", "--cpus=nan", "--cpus=1e30", "--pids=-1", "--pids=few"}) {
    expect_refusal(run_job({"true"}, {option}), {});
  }
}

TEST(command_line, a_missing_command_is_refused) {
  expect_refusal(cli({"run", "--user", "alice"}), {"command"});
  expect_refusal(cli({"run", "-d", "--user", "alice", "--"}), {"command"});
  EXPECT_EQ(listed_ids(), Words{});
}

TEST(command_line, a_bad_id_is_refused) {
  for (const std::string& id :
       Words{"../x", "", ".", "..", "a/b", "/x", "a b", "a\nb", std::string(5000, 'x')}) {
    expect_refusal(run_job({"true"}, {"-d", "--id", id}), {"id"});
    for (const char* verb : {"status", "logs", "kill", "rm"}) expect_refusal(cli({verb, id}), {});
  }
  EXPECT_EQ(listed_ids(), Words{});
  EXPECT(!exists(state_path("x")));
}

TEST(command_line, an_id_may_be_the_name_of_a_cgroup_file) {
  for (const char* id : {"cgroup.procs", "tasks", "container_e01_1700000000000_0001_01_000002"}) {
    expect_ok(run_job({"true"}, {"--id", id, "--memory", "64M"}));
  }
}

TEST(command_line, a_duplicate_id_is_refused_and_the_first_container_is_untouched) {
  start_probe("job", {"idle"});
  const long pid = status_of("job")["pid"].number();
  expect_refusal(run_job({"true"}, {"-d", "--id", "job"}), {"job"});
  expect_refusal(run_job({"true"}, {"--id", "job"}), {"job"});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(stdout_of("job"), "ready\n");
  EXPECT(is_alive(pid));
}

TEST(command_line, of_many_launches_with_one_id_exactly_one_runs) {
  std::vector<Process> clients;
  clients.reserve(8);
  for (int i = 0; i < 8; ++i) clients.emplace_back(job({"echo", "ran"}, {"-d", "--id", "job"}));
  int accepted = 0;
  for (Process& client : clients) accepted += client.finish().status == 0 ? 1 : 0;
  EXPECT_EQ(accepted, 1);
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(stdout_of("job"), "ran\n");
}

TEST(command_line, an_unknown_id_is_named) {
  for (const char* verb : {"status", "logs", "wait", "pause", "resume", "kill", "rm"}) {
    expect_refusal(cli({verb, "ghost"}), {"no such container", "ghost"});
  }
}

TEST(command_line, arguments_and_environment_arrive_unchanged) {
  const Words arguments = {"",   "two words", "$HOME;`id`", "a\nb",  "--user",
                           "-d", "--",        "a,b",        "[x,y]", "caf\xc3\xa9"};
  std::string expected;
  for (const std::string& argument : arguments) expected += "<" + argument + ">";
  EXPECT_EQ(expect_ok(run_job(Words{"printf", "<%s>"} + arguments)), expected);
  const Words options = {"--env", "A=x=y, z", "--env", "EMPTY=", "--env", "B=old", "--env", "B=new"};
  EXPECT_EQ(expect_ok(run_job({"printenv", "A", "EMPTY", "B"}, options)), "x=y, z\n\nnew\n");
}

// A file name is any bytes, and JSON is not.
TEST(command_line, an_argument_that_is_not_utf8_is_never_altered) {
  const Outcome outcome = run_job({"echo", "caf\xe9"});
  if (outcome.status == 0) {
    EXPECT_EQ(outcome.out, "caf\xe9\n");
  } else {
    expect_refusal(outcome, {"UTF-8"});
  }
}

TEST(command_line, a_command_and_an_environment_of_hundreds_of_kilobytes_run) {
  const std::string big(120'000, 'x');  // The kernel allows 128 KiB to each string, and 2 MiB to all.
  Words options;
  for (const char* name : {"A=", "B=", "C=", "D=", "E=", "F="})
    options = options + Words{"--env", name + big};
  const Words command =
      Words{"/bin/sh", "-c", R"(printf %s "$@" "$A$B$C$D$E$F" | wc -c)", "sh"} + Words(6, big);
  EXPECT_EQ(expect_ok(run_job(command, options)), std::to_string(12 * big.size()) + "\n");
}

}  // namespace
}  // namespace bobbin::test
