// An unmodified Open MPI program under the stock service. A rank that finds no PMIx server runs alone, so
// every test looks at the world's size.
#include <csignal>
#include <cstdlib>

#include "tests/system/harness/children.h"

namespace bobbin::test {
namespace {

constexpr const char* kMpiJob = "/var/opt/bobbin/tests/mpi-job";

std::string eight_ranks() {
  std::string lines;
  for (int rank = 0; rank < 8; ++rank) lines += "rank " + std::to_string(rank) + " of 8: 204\n";
  return lines;
}

std::string output_of_eight(long first = 0) {
  std::string lines;
  for (long id = first; id < first + 8; ++id) lines += output_of(id);
  return lines;
}

TEST(mpi, eight_ranks_do_an_all_reduce_again_and_again) {
  start_service();
  for (const long first : {0, 8}) {
    // Open MPI 5 remarks on some hosts' network cards, as it does under mpirun.
    expect_ok(
        child("start", {"-n", "8", "--env", "OMPI_MCA_btl_tcp_if_include=lo", "--wait", "--", kMpiJob}));
    EXPECT_EQ(output_of_eight(first), eight_ranks());
    EXPECT_EQ(output_of(first, "stderr"), "");
  }
  EVENTUALLY(!contains(run({{"ls", state_path("work/svc/.pmix")}}).out, "bobbin."));
}

HOST_TEST(mpi, a_program_of_mpichs_is_refused_by_name_unless_it_brings_its_own_launcher) {
  const std::string program = scratch("mpich-job");
  write_file(program, read_file(std::string(kPrefix) + "/tests/mpich-job"), 0755);
  start_service();
  const Outcome refused = child("start", {"-n", "2", "--wait", "--", program});
  expect_exit(refused, 125);
  EXPECT_CONTAINS(refused.err, "MPICH");
  EXPECT_LACKS(output_of(0) + output_of(1), "of 1");
  expect_ok(child("start", {"--group", "own", "--wait", "--", "mpiexec.mpich", "-n", "2", program}));
  EXPECT_CONTAINS(output_of(2), "rank 1 of 2");
}

TEST(mpi, several_jobs_run_mpirun_side_by_side) {
  const Words ids = {"a", "b", "c"};
  for (const std::string& id : ids) start(id, {"mpirun.openmpi", "--oversubscribe", "-n", "2", kMpiJob});
  for (const std::string& id : ids) {
    EXPECT_EQ(exit_status_of(id), 0);
    EXPECT_CONTAINS(stdout_of(id), "rank 1 of 2");
  }
}

TEST(mpi, another_users_silent_connection_holds_up_no_rank) {
  start_service();
  start_shells(1, "echo ${PMIX_SERVER_URI4##*:}");
  Process stranger(
      {{"bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/" + split(output_of(0)).at(0) + "; echo in; read -r"},
       "bob"});
  stranger.wait_for_output("in");
  expect_ok(child("start", {"--group", "mpi", "-n", "8", "--wait", "--", kMpiJob}));
  EXPECT_EQ(output_of_eight(1), eight_ranks());
}

TEST(mpi, the_server_keeps_its_own_users_connection_and_closes_anothers) {
  start_service();
  start_shells(1, "echo ${PMIX_SERVER_URI4##*:}");
  const std::string call = "exec 3<>/dev/tcp/127.0.0.1/" + split(output_of(0)).at(0) + "; read -r -u3 -t";
  EXPECT_EQ(run({{"bash", "-c", call + "30"}, "bob"}).status, 1);
  EXPECT_EQ(run({{"bash", "-c", call + "1"}, "alice"}).status, 128 + SIGALRM);
}

TEST(mpi, is_paused_and_resumed_mid_run_and_outlives_the_daemon) {
  auto rounds = [] { return split(output_of(0, "stderr")).size(); };
  start_service({"--opportunistic"});
  start_children({"-n", "8"}, {kMpiJob, "until", scratch("stop")});
  EVENTUALLY(rounds() > 3);
  expect_ok(cli({"pause", kServiceId}));
  const size_t paused_at = rounds();
  kill_and_wait(daemon_pid());
  expect_ok(run_job({"sleep", "0.3"}));
  EXPECT_EQ(rounds(), paused_at);
  expect_ok(cli({"resume", kServiceId}));
  EVENTUALLY(rounds() > paused_at + 3);
  write_file(scratch("stop"), "");
  expect_ok(child("wait"));
  EXPECT_EQ(output_of_eight(), eight_ranks());
}

TEST(mpi, a_rank_that_fails_ends_the_group_and_is_named) {
  start_service();
  auto expect_end = [](const Words& command, int status, const std::string& diagnostic) {
    const Outcome ended = child("start", Words{"-n", "8", "--wait", "--"} + command);
    expect_exit(ended, status);
    EXPECT_CONTAINS(ended.err, diagnostic);
  };
  expect_end({kMpiJob, "crash", "5"}, 139, "rank 5 was killed by SIGSEGV");
  expect_end({kMpiJob, "abort", "3"}, 42, "rank 3 called MPI_Abort with code 42");
  expect_end({"sh", "-c", std::string("[ $BOBBIN_RANK = 6 ] || exec ") + kMpiJob}, 1,
             "rank 6 exited with status 0 before MPI_Finalize");
  EXPECT_EQ(state_of(kServiceId), "RUNNING");
}

// `serve NODE [SECRET]` starts the service, and `ranks NODE ARGUMENT...` four ranks of it.
Outcome on_two_nodes(const std::string& script) {
  const std::string prelude = R"(
    serve() {
      echo "${2:-the-secret-of-this-job}" | on-node $1 bobbin run -d --id svc --user alice --opportunistic \
        --service --peers 192.0.2.1:7000,192.0.2.2:7000 --secret-file /dev/stdin >/dev/null
    }
    ranks() { node=$1; shift; on-node $node bobbin child start svc -n ${N:-4} -- /var/opt/bobbin/tests/mpi-job "$@" >/dev/null; }
    ends() { on-node $1 bobbin child wait svc 2>&1 || echo "$1: $?"; }
  )";
  const char* stage = std::getenv("BOBBIN_TEST_STAGE");
  if (stage == nullptr) fail("BOBBIN_TEST_STAGE is not set");
  return run({{"env", std::string("BOBBIN_TEST_STAGE=") + stage, "BOBBIN_TEST_CGROUP=" + cgroup_parent(),
               "/var/opt/bobbin/tests/lab/two-nodes", "sh", "-ec", prelude + script}});
}

TEST(mpi, eight_ranks_span_two_nodes_and_one_of_those_is_paused) {
  const Outcome outcome = on_two_nodes(R"(
    rounds() { on-node a bobbin child logs svc 0 2>&1 | wc -l; }
    serve b; ranks b until /var/opt/stop; serve a; ranks a until /var/opt/stop
    until [ $(rounds) -gt 3 ]; do sleep 0.1; done
    on-node b bobbin pause svc
    paused_at=$(rounds)
    sleep 0.3
    [ $(rounds) -le $((paused_at + 2)) ]
    on-node b bobbin resume svc
    until [ $(rounds) -gt $((paused_at + 3)) ]; do sleep 0.1; done
    on-node a touch /var/opt/stop
    for node in a b; do
      ends $node
      for id in 0 1 2 3; do on-node $node bobbin child logs svc $id 2>/dev/null; done
    done
    on-node a bobbin child start svc --local --wait -- env
    on-node a bobbin child logs svc 4 >&2)");
  EXPECT_EQ(expect_ok(outcome), eight_ranks());
  EXPECT_CONTAINS(outcome.err, "BOBBIN_SIZE=1\n");
  EXPECT_LACKS(outcome.err, "the-secret");
}

TEST(mpi, a_failure_on_one_node_ends_the_group_on_both) {
  const std::string said = expect_ok(on_two_nodes(R"(
    serve a; serve b
    ranks a abort 6; ranks b abort 6; ends a; ends b
    ranks a; N=2 ranks b; ends a; ends b
    ranks a until /none; ranks b until /none
    until on-node a bobbin child logs svc 8 2>&1 | grep -q 3; do sleep 0.1; done
    on-node b bobbin kill svc --signal KILL; ends a >/dev/null
    on-node a bobbin status svc
    on-node a bobbin rm -f svc; on-node b bobbin rm svc
    serve a; serve b another-secret-altogether
    until on-node a bobbin status svc | grep 'another secret'; do sleep 0.1; done
    ranks a 2>&1 || echo "refused: $?")"));
  for (const char* part : {"rank 6 called MPI_Abort with code 42 (on 192.0.2.2:7000)\na: 42\n",
                           "code 42\nb: 42\n", "the same -n\na: 125\n", "the same -n\nb: 125\n",
                           "192.0.2.2:7000 is lost: the connection", "another list of peers\nrefused: 125\n"})
    EXPECT_CONTAINS(said, part);
}

}  // namespace
}  // namespace bobbin::test
