// A Docker container is a container like any other. `make soak` runs these under systemd's cgroup driver too.
#include <csignal>

#include "tests/system/harness/docker.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

std::string cgroup_file(const std::string& id, const std::string& name) {
  return read_file(status_of(id)["cgroup"].text() + "/" + name);
}

void expect_engine_empty() { EVENTUALLY_EQ(docker({"ps", "--all", "--quiet"}), ""); }

VM_TEST(docker_run, a_user_with_no_access_to_docker_runs_an_image_from_a_web_server) {
  use_docker();
  EXPECT_NE(run({{"docker", "ps"}, "alice"}).status, 0);
  WebServer web;
  const Words options =
      from_archive(web.put("/image", read_file(make_image("first"))),
                   {"--resource", "in=" + source_file("in", "resource\n"), "--env", "GIVEN=yes"});
  Process client(job({"sh", "-c",
                      "cat /who in -; id -u; echo $FROM_IMAGE $GIVEN $PWD; echo made > out; cat out; "
                      "grep -E '^(Cap(Eff|Bnd)|NoNewPrivs)' /proc/self/status | xargs; echo err >&2; exit 7"},
                     options));
  client.write_input("input\n");
  const Outcome outcome = client.finish();
  EXPECT_EQ(
      expect_exit(outcome, 7),
      "first\nresource\ninput\n" + std::to_string(uid_of("alice")) +
          "\nyes yes /bobbin/work\nmade\nCapEff: 0000000000000000 CapBnd: 0000000000000000 NoNewPrivs: 1\n");
  EXPECT_EQ(outcome.err, "err\n");
  expect_exit(run_job({"/no/such"}, options), 127);
  expect_engine_empty();
}

VM_SOAK_TEST(docker_run, can_be_entered_and_is_collected_after_a_lost_database) {
  use_docker();
  start("job", {"sleep", "1000"}, from_archive(make_image("first")));
  EVENTUALLY_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(expect_ok(cli({"exec", "job", "--", "sh", "-c", "cat /who; id -u; pwd; ls /sys/class/net"})),
            "first\n" + std::to_string(uid_of("alice")) + "\n/bobbin/work\nlo\n");
  stop_daemon();
  expect_ok(run({{"sh", "-c", "rm " + state_path("daemon/state.db") + "*"}}));
  const std::string advice = expect_ok(cli({"gc"}));
  EXPECT_CONTAINS(advice, "kept  docker_record");
  expect_ok(run({{"sh", "-c", split(advice, '`').at(1)}}));
  EVENTUALLY(contains(cli({"gc", "--force"}).out, "nothing is left over"));
  expect_engine_empty();
  expect_ok(run({{"find", state_path("cache"), "-mindepth", "3", "-delete"}}));
}

VM_TEST(docker_run, is_limited_paused_preempted_recovered_upgraded_and_killed) {
  use_docker();
  configure_bobbin("capacity.cpus=1");
  const Words service = {"sh", "-c", "trap 'echo bye; exit 3' TERM; cat conf; sleep 1000 & wait"};
  start("job", service,
        from_archive(make_image("first"),
                     opportunistic("0.5", "64M") +
                         Words{"--pids", "20", "--resource", "conf=" + source_file("one", "one\n")}));
  EVENTUALLY_EQ(stdout_of("job"), "one\n");
  EXPECT_CONTAINS(status_of("job")["cgroup"].text(), exists("/sys/fs/cgroup/memory") ? "/containers/c-job"
                                                     : exists("/run/systemd/system") ? "/system.slice/docker-"
                                                                                     : "/docker/");
  expect_ok(cli({"update", "job", "--memory", "96M"}));
  if (exists("/sys/fs/cgroup/memory")) {
    EXPECT_EQ(expect_ok(run({{"sh", "-c",
                              "cd /sys/fs/cgroup; cat memory/docker/*/memory.limit_in_bytes "
                              "cpu/docker/*/cpu.cfs_quota_us pids/docker/*/pids.max"}})),
              "100663296\n50000\n20\n");
  } else {
    EXPECT_EQ(cgroup_file("job", "memory.max") + cgroup_file("job", "memory.swap.max") +
                  cgroup_file("job", "cpu.max") + cgroup_file("job", "pids.max") +
                  cgroup_file("job", "cpu.idle"),
              "100663296\n0\n50000 100000\n20\n1\n");
  }
  EXPECT_EQ(usage_of("job", "processes"), 3);
  submit("urgent", guaranteed("1"));
  EVENTUALLY_EQ(states(), "job:PAUSED urgent:RUNNING");
  EXPECT_EQ(field(cgroup_file("job", "cgroup.events"), "frozen"), "1");
  kill_and_wait(helper_pid());
  kill_and_wait(daemon_pid());
  end_job("urgent");
  EVENTUALLY_EQ(states(), "job:RUNNING");
  EXPECT_EQ(field(cgroup_file("job", "cgroup.events"), "frozen"), "0");
  expect_ok(localize("job", {"conf=" + source_file("two", "two\n")}));
  expect_ok(cli({"upgrade", "job"}));
  EVENTUALLY_EQ(stdout_of("job"), "one\nbye\ntwo\n");
  expect_ok(cli({"pause", "job"}));
  expect_ok(cli({"kill", "job"}));
  EXPECT_EQ(exit_status_of("job"), 3);
  expect_engine_empty();
}

VM_TEST(docker_run, a_queued_job_outlasts_the_removal_of_its_image) {
  use_docker();
  configure_bobbin("capacity.cpus=1");
  submit("first", guaranteed("1"));
  start("job", {}, from_archive(make_image("queued"), guaranteed("1")));
  EVENTUALLY_EQ(state_of("job"), "QUEUED");
  docker({"rmi", status_of("job")["image"].text()});
  end_job("first");
  EXPECT_EQ(exit_status_of("job"), 0);
  EXPECT_EQ(stdout_of("job"), "queued\n");
}

VM_TEST(docker_run, an_image_cannot_make_root_write_in_the_users_files) {
  use_docker();
  make_image("plain");
  const auto changed = [](const std::string& name, const std::string& settings) {
    expect_ok(run({{"sh", "-ec",
                    "cd " + scratch("") +
                        "; mkdir $0; tar xf plain.tar -C $0; sed -i \"s|.WorkingDir.:./.|$1|\" "
                        "$0/config.json; tar cf $0.tar -C $0 .",
                    name, settings}}));
    return from_archive(scratch(name + ".tar"));
  };
  start("job", {"true"}, changed("volume", R"("Volumes":{"/bobbin/work/a/b":{}})"));
  EXPECT_EQ(exit_status_of("job"), 155);
  EXPECT_CONTAINS(status_of("job")["diagnostics"].text(), "read-only file system");
  EXPECT_EQ(list_directory(in_work_dir("job", "")), Words{});
  EXPECT_EQ(
      expect_ok(run_job({}, changed("directory", R"("WorkingDir":"/new","Entrypoint":["sh","-c","pwd"])"))),
      "/new\n");
}

VM_TEST(docker_run, says_how_it_ended_whoever_was_there_to_see) {
  use_docker();
  const std::string image = make_image("first");
  start("hungry", {"sh", "-c", "head -c 200m /dev/zero | tail"}, from_archive(image, {"--memory", "32M"}));
  for (const std::string absent : {"daemon", "monitor"}) {
    start(absent, {"sh", "-c", "echo ready; until [ -e go ]; do sleep 0.2; done; exit 9"},
          from_archive(image));
    EVENTUALLY_EQ(stdout_of(absent), "ready\n");
  }
  EXPECT_EQ(exit_status_of("hungry"), 128 + SIGKILL);
  EXPECT_CONTAINS(status_of("hungry")["diagnostics"].text(), "out of memory");
  const long pid = status_of("daemon")["pid"].number();
  kill_and_wait(status_of("monitor")["monitor_pid"].number());
  stop_daemon();
  for (const char* id : {"daemon", "monitor"}) write_file(in_work_dir(id, "go"), "");
  EVENTUALLY(!is_alive(pid));
  for (const char* id : {"daemon", "monitor"}) EXPECT_EQ(exit_status_of(id), 9);
  expect_engine_empty();
}

}  // namespace
}  // namespace bobbin::test
