// What the unit tests share.
#pragma once

#include <string>
#include <vector>

#include "common/result.h"
#include "tests/support/test.h"

namespace bobbin::test {

using Strings = std::vector<std::string>;

// The value of a Result that must have succeeded.
template <class T>
T ok(Result<T> result, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!result) test::fail("unexpected error: " + result.error().message, file, line);
  return unwrap(std::move(result));
}

// The error of a Result that must have failed.
template <class T>
Error error_of(const Result<T>& result, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (result) test::fail("expected an error", file, line);
  return result.error();
}

std::string replaced(std::string content, std::string_view from, std::string_view to);

// A relative path is in the checkout, where the tier runs.
std::string read_file(const std::string& path);
bool exists(const std::string& path);

// A new directory under /tmp that goes with the test.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name) const { return text(root_, "/", name); }
  // Both make the directories above, and return the absolute path.
  std::string directory(std::string_view name) const;
  std::string write(std::string_view name, std::string_view content) const;
  std::string read(std::string_view name) const { return read_file(path(name)); }

 private:
  std::string root_ = "/tmp/bobbin-unit-XXXXXX";
};

// A seeded generator, and damage of the kinds that break parsers.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  size_t below(size_t bound);
  std::string mutated(std::string bytes);

 private:
  uint64_t state_;
};

}  // namespace bobbin::test
