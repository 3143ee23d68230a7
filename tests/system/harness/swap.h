// Swap, for tests in the VM.
#pragma once

#include <cstdlib>

#include "tests/system/harness/node.h"

namespace bobbin::test {

class Swap {
 public:
  static Swap on_disk(long mebibytes) {
    const char* disk = std::getenv("BOBBIN_TEST_SWAP_DISK");
    if (disk == nullptr) fail("BOBBIN_TEST_SWAP_DISK is not set");
    return {disk, mebibytes};
  }

  static Swap in_zram(long mebibytes) {
    expect_ok(run({{"/sbin/modprobe", "zram"}}));
    write_file("/sys/block/zram0/reset", "1");
    write_file("/sys/block/zram0/disksize", std::to_string(mebibytes) + "M");
    return {"/dev/zram0", mebibytes};
  }

  Swap(const Swap&) = delete;
  Swap& operator=(const Swap&) = delete;
  ~Swap() { run({{"/sbin/swapoff", device_}}); }

 private:
  Swap(std::string device, long mebibytes) : device_(std::move(device)) {
    expect_ok(run({{"/sbin/mkswap", device_, std::to_string(mebibytes * 1024)}}));
    expect_ok(run({{"/sbin/swapon", device_}}));
  }

  std::string device_;
};

// A job with a memory limit may swap only while its memory is being reclaimed.
inline bool is_being_reclaimed(const std::string& id) {
  return read_file(cgroup_of(id) + "/memory.swap.max") != "0\n";
}

}  // namespace bobbin::test
