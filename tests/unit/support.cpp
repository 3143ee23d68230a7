#include "tests/unit/support.h"

#include <unistd.h>

#include <cstdlib>

#include "common/fd.h"
#include "executor/files/tree.h"

namespace bobbin::test {

std::string replaced(std::string content, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = content.find(from, at)) != std::string::npos; at += to.size())
    content.replace(at, from.size(), to);
  return content;
}

std::string read_file(const std::string& path) {
  return ok(read_all(ok(open_path(path, O_RDONLY)), 1 << 20));
}

bool exists(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

Scratch::Scratch() { EXPECT(mkdtemp(root_.data()) != nullptr); }
Scratch::~Scratch() { (void)delete_tree(root_, false); }

std::string Scratch::directory(std::string_view name) const {
  ok(make_beneath(ok(open_path(root_, kDirectory)), name, 0755));
  return path(name);
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  directory(split_path(name).parent);
  ok(write_all(ok(open_path(path(name), O_WRONLY | O_CREAT | O_TRUNC, 0644)).get(), content));
  return path(name);
}

// A linear congruential generator, whose high bits are the good ones.
size_t Random::below(size_t bound) {
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;
  return (state_ >> 33) % bound;
}

std::string Random::mutated(std::string bytes) {
  for (size_t edits = 1 + below(3); edits > 0 && !bytes.empty(); --edits) {
    const size_t at = below(bytes.size());
    const size_t kind = below(5);
    if (kind == 0) bytes[at] = static_cast<char>(below(256));
    if (kind == 1) bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8)));
    if (kind == 2) bytes.replace(at, 4, 4, below(2) == 0 ? '\0' : '\xff');
    if (kind == 3) bytes.erase(at, 1 + below(8));
    if (kind == 4) bytes.insert(at, bytes.substr(below(bytes.size()), 1 + below(8)));
  }
  return bytes;
}

}  // namespace bobbin::test
