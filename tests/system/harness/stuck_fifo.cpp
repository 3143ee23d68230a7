#include "tests/system/harness/stuck_fifo.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "tests/system/harness/node.h"

namespace bobbin::test {
namespace {

// A splice into a full socket sleeps with the pipe's mutex held. On Linux 6.1 the first few still fit.
[[noreturn]] void hold(int fifo) {
  std::array<int, 2> ends = {};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  while (send(ends[0], "x", 1, MSG_DONTWAIT) == 1) {
  }
  while (write(fifo, "x", 1) == 1 && splice(fifo, nullptr, ends[0], nullptr, 1, 0) == 1) {
  }
  _exit(1);
}

}  // namespace

StuckFifo::StuckFifo() : path_(scratch("fifo")) {
  must(mkfifo(path_.c_str(), 0644), "mkfifo");
  const Descriptor fifo = open_path(path_, O_RDWR);
  holder_ = must(fork(), "fork");
  if (holder_ == 0) hold(fifo.get());
  EVENTUALLY(proc_status(holder_, "State")[0] == 'S');
}

StuckFifo::~StuckFifo() {
  kill(holder_, SIGKILL);
  waitpid(holder_, nullptr, 0);
}

void StuckFifo::trap(const std::string& id, const Words& options) const {
  start(id, {"/bin/sh", "-c", "exec 3<" + path_ + "; exec sleep infinity"},
        options + Words{"--isolation", "hadoop"});
  const long pid = status_of(id)["pid"].number();
  EVENTUALLY(contains(read_file(proc(pid, "wchan")), "fifo_open"));
}

}  // namespace bobbin::test
