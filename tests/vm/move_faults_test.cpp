// Whatever goes wrong in a live move, and whenever, exactly one copy ends up running.
#include <sys/mount.h>

#include <algorithm>
#include <set>

#include "tests/system/harness/cluster.h"

namespace bobbin::test {
namespace {

enum class Fault : uint8_t {
  kOriginDaemon,
  kOriginHelper,
  kTargetDaemon,
  kTargetHelper,
  kLink,
  kDiskFull,
  kCriuFails,
  kDeadline,
  kCancel
};

bool is_here() {
  const Words ids = listed_ids();
  return std::find(ids.begin(), ids.end(), "job") != ids.end() && state_of("job") != "COMPLETE";
}

// The helper, and those of its children that are at work. Monitors have another name.
void kill_helper() {
  const long helper = helper_pid();
  const Words children = split(read_file(proc(helper, "task/" + std::to_string(helper) + "/children")), ' ');
  kill_and_wait(helper);
  for (const std::string& child : children) {
    if (proc_status(std::stol(child), "Name") == "bobbin-helper") kill_and_wait(std::stol(child));
  }
}

// Not a tmpfs, which SELinux lets have none of the state's types.
void mount_small_disk(const std::string& directory) {
  const char* script = R"(modprobe loop && rm -f "$1" && mkfs.ext4 -q "$1" 64M &&
      mount -o loop,rootcontext=@target "$1" "$0" && rmdir "$0/lost+found" && chmod 700 "$0")";
  expect_ok(run({{"sh", "-c", script, directory, scratch("small-disk")}}));
}

class Trial {
 public:
  Trial() { start_verifier("job", 2); }

  // Returns whether the job has moved.
  bool run(const std::string& step, Fault fault) {
    const Note note(step + ", fault " + show(fault));
    const Node target = other(origin_);
    cluster_.enter(step == "restore" ? target : origin_);
    const CriuGate gate(step);
    cluster_.enter(target);
    const std::string images = state_path("images");
    if (fault == Fault::kDiskFull) mount_small_disk(images);
    Process move(cluster_.relocate_to(
        target, "job", {"--mode", "live", "--deadline", fault == Fault::kDeadline ? "45s" : "5m"}));
    gate.await_criu();
    inject(fault, gate);
    gate.open();
    move.finish();
    if (fault == Fault::kLink && step == "restore") expect_origin_waits_frozen();
    if (fault == Fault::kLink) cluster_.set_link_cut(false);
    const Node before = std::exchange(origin_, the_one_that_runs());
    cluster_.enter(target);
    if (fault == Fault::kDiskFull) must(umount2(images.c_str(), MNT_DETACH), "umount");
    return origin_ != before;
  }

  // The link stays cut until an operator has decided.
  void settle_by_hand(const std::string& decision) {
    const Node target = other(origin_);
    cluster_.enter(target);
    const CriuGate gate("restore");
    Process move(cluster_.relocate_to(target, "job"));
    gate.await_criu();
    cluster_.set_link_cut(true);
    gate.open();
    expect_ok(move.finish());
    expect_origin_waits_frozen();
    expect_refusal(cli({"relocate", "job", "--cancel"}), {"handed over"});
    expect_ok(cli({"settle", "job", decision}));
    cluster_.set_link_cut(false);
    cluster_.enter(target);
    EVENTUALLY(!is_here() || status_of("job")["move"]["phase"].text() == "DONE");
    origin_ = the_one_that_runs();
    EXPECT_EQ(origin_ == target, decision == "--moved");
  }

  void finish() const {
    cluster_.enter(origin_);
    expect_verified("job");
  }

 private:
  void inject(Fault fault, const CriuGate& gate) const {
    cluster_.enter(fault == Fault::kOriginDaemon || fault == Fault::kOriginHelper ? origin_ : other(origin_));
    if (fault == Fault::kOriginDaemon || fault == Fault::kTargetDaemon) kill_and_wait(daemon_pid());
    if (fault == Fault::kOriginHelper || fault == Fault::kTargetHelper) kill_helper();
    if (fault == Fault::kLink) cluster_.set_link_cut(true);
    if (fault == Fault::kDiskFull) test::run({{"cp", "/dev/zero", state_path("images/job/filler")}});
    if (fault == Fault::kCriuFails) gate.fail_criu();
    if (fault == Fault::kCancel) {
      Process cancel({{"bobbin", "relocate", "job", "--cancel"}});
      EVENTUALLY(has_given_up());
    }
    if (fault == Fault::kDeadline) EVENTUALLY(has_given_up());
  }

  static bool has_given_up() {
    const Outcome status = cli({"status", "job", "--json"});
    return status.status != 0 || !Json::parse(status.out)["move"]["failure"].text().empty();
  }

  void expect_origin_waits_frozen() const {
    cluster_.enter(origin_);
    kill_and_wait(daemon_pid());
    EXPECT_EQ(state_of("job"), "RELOCATING");
    EXPECT_CONTAINS(status_of("job")["waiting_for"].text(), "stays frozen");
    EXPECT(is_frozen("job"));
  }

  [[nodiscard]] Node the_one_that_runs() const {
    std::vector<Node> running;
    for (const Node node : {origin_, other(origin_)}) {
      cluster_.enter(node);
      EVENTUALLY(!is_here() || (state_of("job") == "RUNNING" && !status_of("job").has("waiting_for")));
      expect_no_move_left();
      if (is_here()) expect_working("job");
      if (is_here()) running.push_back(node);
      if (!is_here()) EVENTUALLY(!exists(cgroup_of("job")));
    }
    EXPECT_EQ(running.size(), 1);
    return running.front();
  }

  Cluster cluster_{"relocate.timeout.ms=6000\n"};
  Node origin_ = Node::kA;
};

// The steps of the protocol go by the CRIU that each waits for. Returns the faults in spite of which the job
// moved.
std::set<Fault> try_each_fault_at(const std::string& step) {
  Trial trial;
  std::set<Fault> moved;
  for (int fault = 0; fault <= static_cast<int>(Fault::kCancel); ++fault) {
    if (trial.run(step, static_cast<Fault>(fault))) moved.insert(static_cast<Fault>(fault));
  }
  trial.finish();
  for (const Fault fault : {Fault::kCriuFails, Fault::kDeadline, Fault::kCancel})
    EXPECT(!moved.contains(fault));
  return moved;
}

VM_SOAK_TEST(move_faults, while_the_job_is_copied_leave_one_copy_running) {
  EXPECT(!try_each_fault_at("pre-dump").contains(Fault::kLink));
}

VM_SOAK_TEST(move_faults, once_it_is_frozen_leave_one_copy_running) {
  EXPECT(!try_each_fault_at("dump").contains(Fault::kLink));
}

VM_SOAK_TEST(move_faults, once_it_is_handed_over_leave_one_copy_running) {
  EXPECT(try_each_fault_at("restore").contains(Fault::kLink));
}

VM_SOAK_TEST(move_faults, an_operator_can_decide_before_the_link_returns) {
  Trial trial;
  for (const char* decision : {"--stay", "--moved"}) trial.settle_by_hand(decision);
  trial.finish();
}

}  // namespace
}  // namespace bobbin::test
