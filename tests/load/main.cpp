// A job with something to lose. A gate is a file that the test holds locked.
//   load random|sparse MEBIBYTES GATE   fills memory, and checks it once the gate opens; sparse data
//   compresses load churn GATE                     forks and starts threads until the gate opens, and prints
//   its progress load work MILLISECONDS              uses that much CPU time, and prints the monotonic clock
//   as it goes
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

namespace {

constexpr int kBroken = 99;
constexpr int kForkingThreads = 3;
constexpr long kTickMilliseconds = 10;

void need(bool holds, const char* what) {
  if (holds) return;
  std::perror(what);
  _exit(kBroken);
}

long number(const char* text) { return std::strtol(text, nullptr, 10); }

int open_gate(const char* path) {
  const int gate = open(path, O_RDONLY);
  need(gate >= 0, path);
  return gate;
}

// SplitMix64, so that any word can be checked without a second copy.
uint64_t word_at(uint64_t index, bool sparse) {
  if (sparse && index % 64 != 0) return 0;
  uint64_t word = (index + 1) * 0x9e3779b97f4a7c15U;
  word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9U;
  word = (word ^ (word >> 27U)) * 0x94d049bb133111ebU;
  return word ^ (word >> 31U);
}

int hold(size_t mebibytes, const char* gate, bool sparse) {
  const size_t count = (mebibytes << 20U) / sizeof(uint64_t);
  std::allocator<uint64_t> memory;
  volatile uint64_t* words = memory.allocate(count);
  for (size_t index = 0; index < count; ++index) words[index] = word_at(index, sparse);
  std::puts("ready");
  need(flock(open_gate(gate), LOCK_SH) == 0, "flock");
  size_t wrong = 0;
  for (size_t index = 0; index < count; ++index) wrong += words[index] != word_at(index, sparse) ? 1 : 0;
  std::puts(wrong == 0 ? "intact" : "damaged");
  _exit(wrong == 0 ? 0 : 1);
}

void fork_and_reap(int status) {
  const pid_t child = fork();
  need(child >= 0, "fork");
  if (child == 0) {
    usleep(200);
    _exit(status);
  }
  int ending = 0;
  need(waitpid(child, &ending, 0) == child && WIFEXITED(ending) && WEXITSTATUS(ending) == status, "waitpid");
}

// A round ends only when every thread and child of it has run, so one that stays frozen stops the count.
int churn(const char* path) {
  const int gate = open_gate(path);
  std::puts("ready");
  for (long round = 1; flock(gate, LOCK_SH | LOCK_NB) != 0; ++round) {
    {
      std::vector<std::jthread> threads(kForkingThreads);
      int status = 0;
      for (auto& thread : threads) thread = std::jthread(fork_and_reap, ++status);
    }
    std::printf("%ld\n", round);
  }
  return 0;
}

void print_clock() {
  const std::chrono::duration<double, std::milli> now = std::chrono::steady_clock::now().time_since_epoch();
  std::printf("%.3f\n", now.count());
}

int work(long milliseconds) {
  print_clock();
  for (long done = kTickMilliseconds; done <= milliseconds; done += kTickMilliseconds) {
    while (std::clock() < done * (CLOCKS_PER_SEC / 1000)) {
    }
    print_clock();
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const std::string_view action = argc > 1 ? argv[1] : "";
  if (argc == 4 && (action == "random" || action == "sparse"))
    return hold(number(argv[2]), argv[3], action == "sparse");
  if (argc == 3 && action == "churn") return churn(argv[2]);
  if (argc == 3 && action == "work") return work(number(argv[2]));
  (void)std::fputs("load: unknown action, or the wrong number of arguments\n", stderr);
  return kBroken;
}
