// Prints the rate of the time-stamp counter, which an emulated guest shares. On a busy host the guest's own
// measurement can be several times off, and its clock with it.
#include <chrono>
#include <iostream>
#include <thread>

namespace {

struct Reading {
  std::chrono::steady_clock::time_point time;
  unsigned long long ticks;
};

// It is taken again if the process was interrupted between the two.
Reading read_both() {
  while (true) {
    const Reading reading{std::chrono::steady_clock::now(), __builtin_ia32_rdtsc()};
    if (std::chrono::steady_clock::now() - reading.time < std::chrono::microseconds(20)) return reading;
  }
}

}  // namespace

int main() {
  const Reading first = read_both();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const Reading last = read_both();
  std::cout << (last.ticks - first.ticks) * 1'000'000 /
                   std::chrono::nanoseconds(last.time - first.time).count()
            << "\n";
}
