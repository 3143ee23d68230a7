// The movable layout, put to plain CRIU with no help from Bobbin.
#include <sys/mount.h>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

// Holds 4 MB of random text, a file that it has half read, and three that it has half written.
constexpr const char* kJob = R"sh(
  memory=$(head -c 3000000 /dev/urandom | base64 -w0)
  printf 'first\nsecond\n' >/bobbin/work/input
  exec 3</bobbin/work/input 4>/bobbin/work/output 5>/tmp/notes 6>/dev/shm/notes
  step() {
    read -r line <&3
    for descriptor in 4 5 6; do echo "$line" >&$descriptor; done
    confinement=$(grep -E '^(Seccomp|NoNewPrivs|CapPrm):' /proc/self/status | xargs)
    echo "pid $$ uid $(id -u) $confinement $(printf %s "$memory" | cksum)"
  }
  step
  until [ -e /bobbin/work/go ]; do sleep 0.2; done
  step
  cat /tmp/notes /dev/shm/notes | xargs
)sh";

struct Bind {
  std::string target;
  std::string source;
};

// Every mount that the container shares with the node. The guest has one disk, so a mount's root within that
// disk is also its path.
std::vector<Bind> binds_of(long pid) {
  std::vector<Bind> binds;
  for (const std::string& line : split(read_file(proc(pid, "mountinfo")))) {
    const Words words = split(line, ' ');
    if (contains(line, " - ext4 ")) binds.push_back({words.at(4), words.at(3)});
    if (contains(line, " - sysfs ")) binds.push_back({words.at(4), "/sys"});
  }
  return binds;
}

// CRIU saves every tmpfs but the root, which holds only mount points, devices, links and the init.
std::string copy_root_of(long pid) {
  std::string root = scratch("root");
  make_directory(root);
  must(mount("tmpfs", root.c_str(), "tmpfs", MS_NOSUID, "mode=755"), "mount " + root);
  expect_ok(run({{"cp", "--archive", "--one-file-system", proc(pid, "root/."), root}}));
  return root;
}

void criu(const std::string& action, const Words& options) {
  const std::string log = scratch(action + ".log");
  const Outcome outcome = run({Words{"/usr/sbin/criu", action, "--images-dir", scratch("images"),
                                     "--log-file", log, "-v2", "--manage-cgroups=ignore"} +
                               options});
  const Note note(read_file(log));
  expect_ok(outcome);
}

void dump(long pid, const std::vector<Bind>& binds) {
  Words options = {"--tree", std::to_string(pid)};
  for (const Bind& bind : binds) options.push_back("--external=mnt[" + bind.target + "]:" + bind.target);
  make_directory(scratch("images"));
  criu("dump", options);
}

// Returns the restored init's pid.
long restore(const std::string& root, const std::vector<Bind>& binds) {
  Words options = {"--root", root, "--restore-detached", "--pidfile", scratch("pid")};
  for (const Bind& bind : binds) options.push_back("--external=mnt[" + bind.target + "]:" + bind.source);
  criu("restore", options);
  return std::stol(read_file(scratch("pid")));
}

VM_TEST(movable, a_job_goes_on_with_its_memory_and_files_after_a_criu_dump_and_restore) {
  start("mover", {"/bin/bash", "-c", kJob}, {"--movable"});
  EVENTUALLY(stdout_of("mover").ends_with("\n"));
  const std::string before = stdout_of("mover");
  EXPECT_CONTAINS(before, "NoNewPrivs: 1 Seccomp: 2");
  const Json status = status_of("mover");
  const long init = status["pid"].number();
  const std::string work = status["work_dir"].text();
  const std::vector<Bind> binds = binds_of(init);
  use_private_mounts();
  const std::string root = copy_root_of(init);

  dump(init, binds);
  EVENTUALLY(!is_alive(init));
  const long restored = restore(root, binds);
  EXPECT(is_alive(restored));
  write_file(work + "/go", "");
  EVENTUALLY(!is_alive(restored));

  EXPECT_EQ(stdout_of("mover"), before + before + "first second first second\n");
  EXPECT_EQ(read_file(work + "/output"), "first\nsecond\n");
  EXPECT_EQ(read_file(status["log_dir"].text() + "/stderr"), "");
}

}  // namespace
}  // namespace bobbin::test
