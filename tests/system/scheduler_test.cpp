// The node's scheduler: queueing, preempting and resuming.
#include <csignal>

#include "tests/system/harness/scheduling.h"
#include "tests/system/harness/stuck_fifo.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

std::string waiting_for(const std::string& id) { return status_of(id)["waiting_for"].text(); }

void crash_daemon() { kill_and_wait(daemon_pid()); }

// Where the host has swap, the setting keeps a paused job's memory resident all the same.
void configure_without_swap(const std::string& lines) {
  configure_bobbin(lines + (has_swap() ? "\npause.reclaim=false" : ""));
}

// The order in which containers become RUNNING.
class Starts {
 public:
  Starts() {
    events_.send("Events", "{}", R"("more":true)");
    events_.receive();
  }

  std::string next() {
    for (;;) {
      const Json event = events_.receive()["parameters"]["event"];
      if (event["state"].text() == "RUNNING") return event["id"].text();
    }
  }

 private:
  Varlink events_;
};

TEST(scheduler, capacity_is_the_machines_unless_configured) {
  const auto capacity = [] {
    daemon_pid();
    return Json::parse(expect_ok(cli({"daemon", "status", "--json"})))["capacity"];
  };
  EXPECT_EQ(capacity()["memory_bytes"].number(),
            std::stol(field(read_file("/proc/meminfo"), "MemTotal")) * 1024);
  EXPECT_EQ(capacity()["cpus"].real(), std::stod(expect_ok(run({{"getconf", "_NPROCESSORS_ONLN"}}))));
  configure_bobbin("capacity.memory=3G\ncapacity.cpus=2.5");
  EXPECT_EQ(capacity()["memory_bytes"].number(), 3072 * kMiB);
  EXPECT_EQ(capacity()["cpus"].real(), 2.5);
}

TEST(scheduler, a_bad_setting_is_named) {
  const std::string good = read_file(kConfig);
  for (const std::string line :
       {"capacity.memory=lots", "capacity.cpus=0", "queue.max=-1", "pause.reclaim=perhaps",
        "preemption.policy=nap", "preemption.max.pause.ms=1h"}) {
    configure_bobbin(line);
    expect_refusal(cli({"daemon", "start"}), {split(line, '=').front()});
    replace_config(good);
  }
}

TEST(scheduler, a_preempted_job_resumes_by_itself_with_its_work_intact) {
  configure_bobbin("capacity.cpus=1");
  const Gate gate;
  start_holding("long", "random", 8, gate, opportunistic("1"));
  const std::string frozen =
      expect_ok(run_job({"cat", cgroup_of("long") + "/cgroup.events"}, guaranteed("1")));
  EXPECT_EQ(field(frozen, "frozen"), "1");
  gate.open();
  expect_intact("long");
}

TEST(scheduler, pauses_the_youngest_and_no_more_than_it_must) {
  configure_bobbin("capacity.cpus=4");
  submit("a", opportunistic("1"));
  submit("b", opportunistic("2"));
  submit("c", opportunistic("1"));
  submit("g", guaranteed("1"));
  EXPECT_EQ(states(), "a:RUNNING b:RUNNING c:PAUSED g:RUNNING");
  EXPECT(is_frozen("c"));
  EXPECT_EQ(status_of("c")["paused_by"].text(), "scheduler");
  end_job("g");
  EVENTUALLY_EQ(states(), "a:RUNNING b:RUNNING c:RUNNING");
  submit("h", guaranteed("2"));
  EXPECT_EQ(states(), "a:RUNNING b:PAUSED c:RUNNING h:RUNNING");
}

TEST(scheduler, room_goes_to_queued_guaranteed_then_paused_then_queued_opportunistic) {
  configure_bobbin("capacity.cpus=1");
  submit("paused", opportunistic("1"));
  submit("queued1", opportunistic("1"));
  submit("queued2", opportunistic("1"));
  for (const char* id : {"g1", "g2", "g3"}) submit(id, guaranteed("1"));
  EXPECT_EQ(states(), "g1:RUNNING g2:QUEUED g3:QUEUED paused:PAUSED queued1:QUEUED queued2:QUEUED");
  Starts starts;
  std::string running = "g1";
  for (const char* next : {"g2", "g3", "paused", "queued1", "queued2"}) {
    end_job(running);
    running = starts.next();
    EXPECT_EQ(running, next);
  }
}

TEST(scheduler, a_job_that_fits_passes_one_that_does_not) {
  configure_bobbin("capacity.cpus=3");
  submit("first", guaranteed("2"));
  submit("large", guaranteed("2"));
  submit("small", opportunistic("1"));
  submit("unlimited", {});
  EXPECT_EQ(states(), "first:RUNNING large:QUEUED small:RUNNING unlimited:RUNNING");
}

TEST(scheduler, status_says_what_each_container_waits_for) {
  configure_bobbin("capacity.cpus=2\ncapacity.memory=1G");
  submit("paused", opportunistic("1.5"));
  submit("running", guaranteed("1", "768M"));
  submit("queued", guaranteed("", "512M"));
  EXPECT(!status_of("running").has("waiting_for"));
  EVENTUALLY(status_of("paused").has("waiting_for"));
  EXPECT_EQ(waiting_for("paused"), "0.5 CPUs, held by other containers");
  EXPECT_EQ(waiting_for("queued"), "256 MiB of memory, held by guaranteed containers");
  EXPECT_CONTAINS(expect_ok(cli({"status", "queued"})), waiting_for("queued"));
  end_job("running");
  EVENTUALLY_EQ(states(), "paused:RUNNING queued:RUNNING");
  for (const char* id : {"paused", "queued"}) EXPECT(!status_of(id).has("waiting_for"));
}

TEST(scheduler, a_request_that_can_never_fit_is_refused_at_once) {
  configure_bobbin("capacity.cpus=2\ncapacity.memory=1G");
  expect_refusal(run_job({"true"}, guaranteed("2.5")), {"never fit", "2.5 CPUs", "capacity.cpus"});
  expect_refusal(run_job({"true"}, opportunistic("", "2G") + Words{"-d"}), {"never fit", "2 GiB"});
  EXPECT_EQ(listed_ids(), Words{});
  expect_ok(run_job({"true"}, guaranteed("2", "1G")));
}

TEST(scheduler, a_user_who_is_refused_preempts_no_one) {
  configure_bobbin("capacity.cpus=1\npreemption.policy=kill");
  submit("job", opportunistic("1"));
  expect_refusal(cli({"run", "--user", "root", "--cpus", "1", "--", "true"}), {"root"});
  EXPECT_EQ(states(), "job:RUNNING");
}

TEST(scheduler, the_queue_is_bounded_and_survives_a_crash_in_order) {
  configure_bobbin("capacity.cpus=1\nqueue.max=2");
  submit("paused", opportunistic("1"));
  submit("g", guaranteed("1"));
  for (const char* id : {"z", "y"}) submit(id, opportunistic("1"));
  crash_daemon();
  EXPECT_EQ(states(), "g:RUNNING paused:PAUSED y:QUEUED z:QUEUED");
  expect_refusal(run_job({"true"}, opportunistic("1")), {"queue is full", "queue.max"});
  submit("h", guaranteed("1"));
  Starts starts;
  std::string running = "g";
  for (const char* next : {"h", "paused", "z", "y"}) {
    end_job(running);
    running = starts.next();
    EXPECT_EQ(running, next);
  }
}

TEST(scheduler, a_full_queue_does_not_keep_a_guaranteed_job_from_preempting) {
  configure_bobbin("capacity.cpus=1\nqueue.max=0");
  submit("job", opportunistic("1"));
  submit("g", guaranteed("1"));
  expect_refusal(run_job({"true"}, guaranteed("1")), {"queue.max"});
  EXPECT_EQ(states(), "g:RUNNING job:PAUSED");
}

TEST(scheduler, room_that_appeared_while_the_daemon_was_down_is_used) {
  configure_bobbin("capacity.cpus=2");
  submit("paused", opportunistic("1"));
  submit("g", guaranteed("2"));
  submit("queued", opportunistic("1"));
  const long pid = status_of("g")["pid"].number();
  stop_daemon();
  kill_and_wait(pid);
  EVENTUALLY_EQ(states(), "paused:RUNNING queued:RUNNING");
  EXPECT(!is_frozen("paused"));
}

TEST(scheduler, a_lowered_capacity_preempts_and_ends_what_can_never_fit) {
  const std::string original = read_file(kConfig);
  configure_bobbin("capacity.cpus=3");
  submit("a", opportunistic("1"));
  submit("b", opportunistic("1"));
  submit("large", opportunistic("2"));
  replace_config(original);
  configure_bobbin("capacity.cpus=1");
  EVENTUALLY_EQ(states(), "a:RUNNING b:PAUSED");
  EXPECT_EQ(exit_status_of("large"), 125);
  EXPECT_CONTAINS(status_of("large")["diagnostics"].text(), "never fit");
}

TEST(scheduler, a_queued_job_that_is_killed_never_runs) {
  configure_bobbin("capacity.cpus=1");
  submit("g", guaranteed("1"));
  start("queued", {"touch", scratch("ran")}, guaranteed("1"));
  end_job("queued");
  EXPECT_EQ(exit_status_of("queued"), 128 + SIGTERM);
  end_job("g");
  expect_ok(run_job({"true"}, guaranteed("1")));
  EXPECT(!exists(scratch("ran")));
}

TEST(scheduler, a_queued_foreground_run_keeps_its_place_and_streams_across_a_crash) {
  configure_bobbin("capacity.cpus=1");
  submit("g", guaranteed("1"));
  Process client(job({"sh", "-c", "cat; exit 3"}, guaranteed("1") + Words{"--id", "front"}));
  EVENTUALLY_EQ(states(), "front:QUEUED g:RUNNING");
  submit("later", guaranteed("1"));
  crash_daemon();
  EVENTUALLY(status_of("front").has("waiting_for"));
  end_job("g");
  client.write_input("through\n");
  client.wait_for_output("through");
  EXPECT_EQ(state_of("later"), "QUEUED");
  EXPECT_EQ(expect_exit(client.finish(), 3), "through\n");
  EVENTUALLY_EQ(states(), "later:RUNNING");
}

TEST(scheduler, a_queued_foreground_run_leaves_the_queue_with_its_client) {
  configure_bobbin("capacity.cpus=1");
  submit("g", guaranteed("1"));
  for (const bool daemon_is_down : {false, true}) {
    Process client(job({"true"}, guaranteed("1") + Words{"--id", "front"}));
    EVENTUALLY_EQ(states(), "front:QUEUED g:RUNNING");
    client.signal(SIGSTOP);
    if (daemon_is_down) crash_daemon();
    client.signal(SIGKILL);
    client.finish();
    EVENTUALLY_EQ(listed_ids(), Words{"g"});
  }
}

TEST(scheduler, what_an_operator_paused_gives_up_its_room_and_stays_paused) {
  configure_bobbin("capacity.cpus=1");
  submit("held", opportunistic("1"));
  submit("next", opportunistic("1"));
  expect_ok(cli({"pause", "held"}));
  EVENTUALLY_EQ(states(), "held:PAUSED next:RUNNING");
  end_job("next");
  crash_daemon();
  expect_ok(run_job({"true"}, opportunistic("1")));
  EXPECT_EQ(status_of("held")["paused_by"].text(), "operator");
  EXPECT(is_frozen("held"));
  expect_ok(cli({"resume", "held"}));
  EXPECT_EQ(states(), "held:RUNNING");
}

TEST(scheduler, an_operator_can_keep_a_preempted_job_from_resuming) {
  configure_bobbin("capacity.cpus=1");
  submit("job", opportunistic("1"));
  submit("g", guaranteed("1"));
  submit("next", opportunistic("1"));
  expect_ok(cli({"pause", "job"}));
  EXPECT(!status_of("job").has("waiting_for"));
  end_job("g");
  EVENTUALLY_EQ(states(), "job:PAUSED next:RUNNING");
}

TEST(scheduler, a_resume_without_room_takes_effect_when_there_is_some) {
  configure_bobbin("capacity.cpus=1");
  submit("job", opportunistic("1"));
  expect_ok(cli({"pause", "job"}));
  submit("g", guaranteed("1"));
  expect_refusal(cli({"resume", "job"}), {"no room", "1 CPU"});
  EXPECT(is_frozen("job"));
  end_job("g");
  EVENTUALLY_EQ(states(), "job:RUNNING");
}

TEST(scheduler, the_kill_policy_ends_the_youngest_even_if_it_ignores_term) {
  configure_bobbin("capacity.cpus=2\npreemption.policy=kill");
  submit("old", opportunistic("1"));
  start_probe("young", {"trap", "stubborn"}, opportunistic("1"));
  submit("g", guaranteed("1"));
  EXPECT_EQ(states(), "g:RUNNING old:RUNNING");
  expect_preempted("young", "preemption.policy=kill");
  EXPECT_NE(cli({"wait", "young"}).status, 0);
}

TEST(scheduler, a_job_that_cannot_be_paused_is_killed_and_does_not_hold_up_the_guaranteed_one) {
  configure_bobbin("capacity.cpus=1\npause.timeout.ms=200");
  {
    const StuckFifo fifo;
    fifo.trap("stuck", opportunistic("1"));
    submit("g", guaranteed("1"));
    EXPECT_EQ(states(), "g:RUNNING stuck:KILLING");
  }
  expect_preempted("stuck", "could not be paused");
}

TEST(scheduler, a_preemption_that_a_crash_cut_short_is_finished) {
  configure_bobbin("capacity.cpus=1\npause.timeout.ms=600000");
  {
    const StuckFifo fifo;
    fifo.trap("slow", opportunistic("1"));
    const Process client(job({kProbe, "idle"}, guaranteed("1") + Words{"-d", "--id", "g"}));
    EVENTUALLY_EQ(states(), "g:QUEUED slow:PAUSING");
    EXPECT_CONTAINS(waiting_for("g"), "giving up");
    kill_and_wait(client.pid());
    crash_daemon();
  }
  EVENTUALLY_EQ(states(), "g:RUNNING slow:PAUSED");
}

TEST(scheduler, the_longest_pause_ends_a_preempted_job_but_not_an_operators) {
  configure_bobbin("capacity.cpus=1\npreemption.max.pause.ms=200");
  submit("held", opportunistic("1"));
  expect_ok(cli({"pause", "held"}));
  submit("preempted", opportunistic("1"));
  submit("g", guaranteed("1"));
  expect_preempted("preempted", "preemption.max.pause.ms");
  EXPECT_EQ(states(), "g:RUNNING held:PAUSED");
}

TEST(scheduler, without_swap_a_paused_job_is_ended_only_for_memory_that_is_really_used) {
  configure_without_swap("capacity.memory=256M");
  const Gate gate;
  start_holding("old", "random", 64, gate, opportunistic("", "100M"));
  start_holding("young", "random", 64, gate, opportunistic("", "100M"));
  expect_ok(run_job({"sleep", "0.3"}, guaranteed("", "256M")));
  EVENTUALLY_EQ(states(), "old:RUNNING young:RUNNING");
  start_holding("g", "random", 150, gate, guaranteed("", "200M"));
  expect_preempted("young", "ran short of memory");
  EXPECT_EQ(states(), "g:RUNNING old:PAUSED");
  gate.open();
  for (const char* id : {"g", "old"}) expect_intact(id);
}

// The daemon reads a few containers at a time, in the order of their ids. Between two turns one job may end,
// and the next fill the same memory.
SOAK_TEST(scheduler, memory_that_passes_from_job_to_job_on_a_busy_node_costs_no_paused_job) {
  configure_without_swap("capacity.memory=200M");
  for (int idle = 0; idle < 88; ++idle) start("m" + std::to_string(idle), {"sleep", "1000"});
  const Gate gate;
  start_holding("paused", "random", 20, gate, {"--opportunistic"});
  expect_ok(cli({"pause", "paused"}));
  const std::string ask_for_ever = R"py(
import socket, sys
with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(sys.argv[1])
    while True:
        daemon.sendall(b'{"method":"io.bobbin.Containers.List","parameters":{"usage":true}}\0')
        while daemon.recv(1 << 20)[-1]: pass
)py";
  const Command client{{"python3", "-c", ask_for_ever, state_path("run/manager.sock")}};
  const std::array<Process, 4> clients{Process(client), Process(client), Process(client), Process(client)};
  std::string last;
  for (int job = 0; job < 100; ++job) {
    last = (job % 2 == 0 ? "a" : "z") + std::to_string(job);
    start(last,
          {"python3", "-Sc", "import os, time; held = b'x' * (100 << 20); time.sleep(0.4); os._exit(0)"},
          guaranteed("", "120M"));
    if (job % 5 == 4) expect_ok(cli({"wait", last}));
  }
  EXPECT_EQ(status_of("paused")["state"].text(), "PAUSED");
}

// Its own limit stands in for a node that has run out. v1 takes no limit below what is used, so there
// another process joins the memory cgroup.
TEST(scheduler, a_paused_job_that_loses_a_process_to_the_kernel_ends_whole_as_preempted) {
  configure_without_swap("capacity.cpus=1");
  const Gate gate;
  for (const bool daemon_is_down : {false, true}) {
    const std::string id = daemon_is_down ? "unwatched" : "watched";
    start(id, {"sh", "-c", std::string(kLoad) + " random 64 " + gate.path() + "; sleep 1000"},
          opportunistic("1", "100M"));
    EVENTUALLY_EQ(stdout_of(id), "ready\n");
    submit("g", guaranteed("1"));
    EVENTUALLY(status_of(id).has("waiting_for"));
    if (daemon_is_down) stop_daemon();
    const std::string cgroup = cgroup_of(id, "memory");
    write_file(cgroup + (is_hybrid() ? "/memory.limit_in_bytes" : "/memory.max"),
               is_hybrid() ? "80M" : "32M");
    if (is_hybrid())
      run({{"sh", "-c", "echo $$ >" + cgroup + "/cgroup.procs; exec " + kLoad + " random 32 /dev/null"}});
    EVENTUALLY_EQ(state_of(id), "COMPLETE");
    EXPECT_EQ(status_of(id)["exit_status"].number(), -102);
    expect_ok(cli({"rm", "-f", "g"}));
  }
}

TEST(scheduler, with_reclaim_off_preemption_still_frees_the_cpu) {
  configure_bobbin("capacity.cpus=1\npause.reclaim=false");
  submit("job", opportunistic("1", "64M"));
  submit("g", guaranteed("1", "64M"));
  EXPECT_EQ(states(), "g:RUNNING job:PAUSED");
  EXPECT_CONTAINS(doctors_report(), "pause.reclaim is off");
}

TEST(scheduler, doctor_says_what_a_pause_frees_and_how_to_add_swap) {
  const std::string report = doctors_report();
  EXPECT_CONTAINS(report, "a pause frees CPU");
  EXPECT_EQ(contains(report, "there is no swap"), !has_swap());
  if (has_swap()) return;
  EXPECT_CONTAINS(report, "setup --swap");
}

}  // namespace
}  // namespace bobbin::test
