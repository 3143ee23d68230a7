// Real runtimes never notice the confinement.
#include <fcntl.h>
#include <unistd.h>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

constexpr const char* kJvmReport = "threads 500500\nchild 3\nsocket 4\nmapping 5\ntimed true\npid ";

constexpr const char* kPythonJob = R"(
import asyncio, mmap, multiprocessing, socket, subprocess, tempfile
from concurrent.futures import ThreadPoolExecutor
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(sum(pool.map(abs, range(-10, 0))))
with ThreadPoolExecutor(4) as threads:
    print(sum(threads.map(len, ["a", "bb"])))
print(subprocess.run(["sh", "-c", "exit 4"]).returncode)
with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
    client.send(b"5")
    print(server.accept()[0].recv(1).decode())
with tempfile.TemporaryFile() as file:
    file.write(b"6")
    file.flush()
    print(mmap.mmap(file.fileno(), 1).read().decode())
print(asyncio.run(asyncio.sleep(0, 7)))
)";

// Messages this large go by process_vm_readv, which some filters refuse.
constexpr const char* kMpiJob = R"(
from mpi4py import MPI
world = MPI.COMM_WORLD
data = bytearray([world.rank + 1]) * (4 << 20)
world.Sendrecv_replace(data, dest=1 - world.rank, source=1 - world.rank)
total = world.allreduce(sum(data) >> 22)
if world.rank == 0:
    print(world.size, data[-1], total)
)";

void require_program(const std::string& path) {
  if (!exists(path)) skip(path + " is not installed");
}

void expect_quiet_success(const Outcome& outcome, const std::string& out) {
  EXPECT_EQ(expect_ok(outcome), out);
  EXPECT_EQ(outcome.err, "");
}

Command jvm_job() {
  return job({"/usr/bin/java", "-Xmx64m", "-cp", std::string(kPrefix) + "/tests", "JvmJob"});
}

TEST(workloads, a_jvm_runs_under_the_filter) {
  require_program("/usr/bin/java");

  const Outcome outcome = run(jvm_job());
  expect_quiet_success(outcome, kJvmReport + field(outcome.out, "pid") + "\nready\n");
}

TEST(workloads, a_jvm_runs_in_the_movable_layout) {
  require_program("/usr/bin/java");
  Command command =
      job({"/bin/sh", "-c", "cat >JvmJob.class && exec /usr/bin/java -Xmx64m JvmJob"}, {"--movable"});
  command.prepare = [] {
    must(dup2(open_path(std::string(kPrefix) + "/tests/JvmJob.class", O_RDONLY).get(), STDIN_FILENO), "dup2");
  };
  const Outcome outcome = run(command);
  expect_quiet_success(outcome, kJvmReport + field(outcome.out, "pid") + "\nready\n");
}

TEST(workloads, two_jvms_of_one_user_neither_crash_nor_warn) {
  require_program("/usr/bin/java");

  Process first(jvm_job());
  first.wait_for_output("ready\n");
  Process second(jvm_job());
  second.wait_for_output("ready\n");
  for (const Outcome& outcome : {first.finish(), second.finish()}) {
    expect_quiet_success(outcome, kJvmReport + field(outcome.out, "pid") + "\nready\n");
  }
}

TEST(workloads, python_runs_under_the_filter) {
  require_program("/usr/bin/python3");
  for (const char* level : {"standard", "movable"}) {
    expect_quiet_success(run_job({"/usr/bin/python3", "-c", kPythonJob}, {"--isolation", level}),
                         "55\n3\n4\n5\n6\n7\n");
  }
}

HOST_TEST(workloads, open_mpi_runs_under_the_filter) {
  require_program("/usr/bin/mpirun.openmpi");
  require_program("/usr/lib/python3/dist-packages/mpi4py");

  const Words launcher = split(
      "/usr/bin/mpirun.openmpi -n 2 --host localhost:2 --oversubscribe --mca pml ob1 --mca btl self,vader "
      "/usr/bin/python3 -c",
      ' ');
  const Outcome outcome = run_job(launcher + Words{kMpiJob});
  EXPECT_EQ(expect_ok(outcome), "2 2 3\n");
  EXPECT_LACKS(outcome.err, "errno");
}

}  // namespace
}  // namespace bobbin::test
