// Runs a program as any user, and captures what it writes.
#pragma once

#include <functional>
#include <string>

#include "tests/system/harness/system.h"

namespace bobbin::test {

struct Command {
  Words arguments;
  std::string user = "root";
  // Runs in the child, still as root, to set what the program inherits.
  std::function<void()> prepare = nullptr;
};

struct Outcome {
  std::string command;
  int status;  // As a shell gives it: 128 + N for signal N.
  std::string out;
  std::string err;
};

// Killed, if it still runs, when it goes out of scope. Its environment is PATH and LC_ALL alone.
class Process {
 public:
  explicit Process(const Command& command);
  Process(Process&& other) noexcept = default;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string out() const;
  void write_input(const std::string& text) const;
  void signal(int number) const;
  void wait_for_output(const std::string& part) const;
  // Closes its input and waits for it to end.
  Outcome finish();

 private:
  [[nodiscard]] bool has_ended() const;

  std::string name_;
  Descriptor input_;
  Descriptor out_;
  Descriptor err_;
  Descriptor pidfd_;
  pid_t pid_ = -1;
};

Outcome run(const Command& command);

// Takes on a user's ids and groups for good.
void become(const std::string& user);

// Each of these prints all of an outcome that is not as expected. This one returns standard output.
std::string expect_exit(const Outcome& outcome, int status, const char* file = __builtin_FILE(),
                        int line = __builtin_LINE());
std::string expect_ok(const Outcome& outcome, const char* file = __builtin_FILE(),
                      int line = __builtin_LINE());
// Bobbin's own failure: status 125, and a message with each of `mentions` in it.
void expect_refusal(const Outcome& outcome, const Words& mentions, const char* file = __builtin_FILE(),
                    int line = __builtin_LINE());

}  // namespace bobbin::test
