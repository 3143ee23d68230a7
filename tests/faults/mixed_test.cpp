// Lives of every kind, several at a time, while the daemon and the helper crash and the state disk fills.
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "tests/faults/lives.h"
#include "tests/faults/sleeper.h"
#include "tests/system/harness/resources.h"

namespace bobbin::test {
namespace {

constexpr size_t kAtOnce = 8;
constexpr int kFullForMs = 200;  // at most: what waits for room would otherwise wait for ever
constexpr long kMostGrowthKiB = 128;
// Twice history.max. The database, and SQLite's cache of it, grow until the history is full and reuses pages.
constexpr int kLivesToSettle = 2000;

// The state directory, on a tmpfs that only this test sees.
class SmallDisk {
 public:
  SmallDisk() {
    stop_daemon();
    use_private_mounts();
    must(mount("state", state_path("").c_str(), "tmpfs", 0, "size=64m,mode=755"), "mount the state disk");
    expect_ok(cli({"setup"}));
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { cli({"daemon", "stop"}); }

  void fill() const {
    const Descriptor file = open_path(filler_, O_WRONLY | O_CREAT);
    for (struct statvfs disk{}; must(fstatvfs(file.get(), &disk), "statvfs"), disk.f_bfree > 0;)
      fallocate(file.get(), 0, stat_of(filler_).st_size, static_cast<off_t>(disk.f_bfree * disk.f_bsize));
  }

  // A file that is only unlinked keeps its blocks while anyone looks at it.
  void free() const {
    must(truncate(filler_.c_str(), 0), "free the disk");
    must(unlink(filler_.c_str()), "unlink");
  }

 private:
  std::string filler_ = state_path("filler");
};

class Mixer {
 public:
  explicit Mixer(unsigned seed) : note_("seed " + std::to_string(seed)), random_(seed) {
    configure_bobbin("capacity.memory=64G\naudit.max.kb=4096");
  }
  Mixer(const Mixer&) = delete;
  Mixer& operator=(const Mixer&) = delete;
  // After a failure. The records go with the disk.
  ~Mixer() {
    for (const Life& life : living_) cli({"rm", "-f", life.id});
  }

  void live(int count, bool with_crashes) {
    for (const int last = born_ + count; born_ < last || !living_.empty();) {
      while (born_ < last && living_.size() < kAtOnce) living_.push_back(draw_life(random_, ++born_));
      take_steps(with_crashes);
      bury_the_dead();
    }
  }

  // What an idle node holds, once it has been seen to hold nothing of any container's.
  static Words holdings() {
    const Servers servers = running_servers();
    EVENTUALLY_EQ(listed_ids() + leftovers(servers), Words{});
    EVENTUALLY((cli({"cache", "prune"}), cache_directories().empty()));
    EVENTUALLY_EQ(leftovers(servers), Words{});
    Words files = tree_of(state_path(""));
    for (const char* rotated : {"audit/", "daemon/bobbind.log."})
      std::erase_if(files, [&](const std::string& file) { return file.starts_with(state_path(rotated)); });
    return files;
  }

  void report() const {
    for (const auto& [what, count] : tally_) std::printf("     %6d %s\n", count, what.c_str());
    (void)std::fflush(stdout);
    for (const char* what :
         {"crashes of the daemon", "crashes of the helper", "steps refused by a full disk"})
      EXPECT(tally_.contains(what));
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }
  void dawdle() { usleep(random_() % (500U << (random_() % 7))); }

  // Every life takes its next step at once, and the mishaps fall among them.
  void take_steps(bool with_crashes) {
    const bool full = one_in(12);
    const unsigned victims = with_crashes && one_in(full ? 2 : 4) ? 1 + random_() % 3 : 0;
    const Servers servers = victims != 0 ? running_servers() : Servers{};
    const size_t fills_at = full ? random_() % living_.size() : living_.size();
    std::vector<Process> clients;
    for (const Life& life : living_) {
      if (clients.size() == fills_at) disk_.fill();
      if (life.steps.front().before) life.steps.front().before();
      clients.emplace_back(life.steps.front().command);
    }
    if (victims != 0) crash(servers, victims);
    if (full) free_disk_after(clients);
    for (size_t index = 0; index < clients.size(); ++index)
      judge(living_[index], clients[index].finish(), full);
  }

  void crash(const Servers& servers, unsigned victims) {
    dawdle();
    if ((victims & 1U) != 0)
      ++tally_["crashes of the helper"], kill(static_cast<pid_t>(servers.helper), SIGKILL);
    if ((victims & 2U) != 0) ++tally_["crashes of the daemon"], kill_and_wait(servers.daemon);
  }

  void free_disk_after(const std::vector<Process>& clients) {
    const auto is_waiting = [](const Process& client) { return is_alive(client.pid()); };
    for (int waited = 0; waited < kFullForMs && std::ranges::any_of(clients, is_waiting); waited += 5)
      usleep(5000);
    disk_.free();
    ++tally_["full disks"];
  }

  // A full disk may refuse a step, if it says so and the job has not run. The step is then taken again.
  void judge(Life& life, const Outcome& outcome, bool disk_was_full) {
    const Step& step = life.steps.front();
    const bool names_the_disk = contains(outcome.err, "No space left") || contains(outcome.err, "disk");
    if (disk_was_full && outcome.status != step.status && names_the_disk && !contains(outcome.out, "ran\n")) {
      ++tally_["steps refused by a full disk"];
      if (step.command.arguments.at(1) != "rm") return step.undo ? step.undo() : void();
      remove_job(life.id);  // which the daemon may have finished by itself
    } else if (outcome.status != step.status || (!step.output.empty() && outcome.out != step.output)) {
      const Note note(std::string(disk_was_full ? "a full disk, and " : "") + cli({"status", life.id}).out);
      const Note disk(run({{"df", state_path("")}}).out +
                      run({{"du", "-ak", "-t", "1M", state_path("")}}).out);
      EXPECT_EQ(expect_exit(outcome, step.status), step.output);
    }
    life.steps.erase(life.steps.begin());
  }

  void bury_the_dead() {
    for (const Life& life : living_) {
      if (!life.steps.empty()) continue;
      if (life.finish) life.finish();
      ++tally_["lives: " + life.kind];
    }
    std::erase_if(living_, [](const Life& life) { return life.steps.empty(); });
  }

  Note note_;
  std::mt19937 random_;
  SmallDisk disk_;
  std::vector<Life> living_;
  int born_ = 0;
  std::map<std::string, int> tally_;
};

struct Footprint {
  long memory_kib;
  size_t descriptors;
};

Footprint footprint_of(long pid) {
  return {std::stol(proc_status(pid, "RssAnon")) + std::stol(proc_status(pid, "VmSwap")),
          descriptors_of(pid).size()};
}

void expect_flat(const char* who, long pid, const Footprint& before) {
  EVENTUALLY(footprint_of(pid).descriptors <= before.descriptors);
  const Footprint after = footprint_of(pid);
  std::printf("     the %s: %ld KiB, then %ld; %zu descriptors, then %zu\n", who, before.memory_kib,
              after.memory_kib, before.descriptors, after.descriptors);
  (void)std::fflush(stdout);
  EXPECT_LE(after.memory_kib, before.memory_kib + kMostGrowthKiB);
}

void live_with_crashes(unsigned seed, int count) {
  Mixer mixer(seed);
  mixer.live(30, false);
  const Words before = Mixer::holdings();
  mixer.live(count, true);
  EXPECT_EQ(Mixer::holdings(), before);
  mixer.report();
}

HOST_TEST(mixed_lives, a_hundred_survive_crashes_and_a_full_disk) { live_with_crashes(1, 100); }

// BOBBIN_LIVES makes a soak shorter or longer.
int lives_or(int usual) {
  const char* asked = std::getenv("BOBBIN_LIVES");
  return asked != nullptr ? std::stoi(asked) : usual;
}

SOAK_TEST(mixed_lives, ten_thousand_survive_crashes_and_a_full_disk) {
  live_with_crashes(2, lives_or(10'000));
}

// A crash gives back whatever had leaked, so memory and descriptors are measured without any.
SOAK_TEST(mixed_lives, three_thousand_leave_memory_and_descriptors_flat) {
  Mixer mixer(3);
  mixer.live(kLivesToSettle, false);
  const Words files = Mixer::holdings();
  const Servers servers = running_servers();
  const Footprint daemon = footprint_of(servers.daemon);
  const Footprint helper = footprint_of(servers.helper);
  mixer.live(lives_or(3000), false);
  EXPECT_EQ(Mixer::holdings(), files);
  expect_flat("daemon", servers.daemon, daemon);
  expect_flat("helper", servers.helper, helper);
}

}  // namespace
}  // namespace bobbin::test
