// A tree that changes between passes is copied exactly.
#include "executor/tasks/parcel.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "common/packets.h"
#include "common/process.h"
#include "executor/tasks/worker.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

namespace fs = std::filesystem;

// A worker's task in a child, with the far end of its standard output.
class Child {
 public:
  template <class Task>
  explicit Child(const Task& task) {
    FdPair ends = make_packet_pair().value();
    pid_ = fork();
    if (pid_ == 0)
      _exit(dup2(ends.second.get(), STDOUT_FILENO) >= 0 && close_range(3, ~0U, 0) == 0 && perform(task, Fd())
                ? 0
                : 1);
    socket_ = std::move(ends.first);
  }
  [[nodiscard]] const Fd& socket() const { return socket_; }
  int finish() {
    socket_.close();
    return wait_for_child(pid_).value();
  }

 private:
  pid_t pid_;
  Fd socket_;
};

// Returns the bytes that passed.
size_t pass(const Child& packer, const Child& unpacker, std::string_view end) {
  std::vector<char> buffer(2 * parcel::kBlockBytes);
  EXPECT(send_packet(packer.socket(), end));
  size_t bytes = 0;
  for (std::string_view packet; packet != end; bytes += packet.size()) {
    packet = receive_packet(packer.socket(), buffer).value();
    EXPECT(!packet.empty() && send_packet(unpacker.socket(), packet));
  }
  return bytes;
}

std::map<std::string, std::string> listing(const fs::path& root) {
  std::map<std::string, std::string> all;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    struct stat status {};
    lstat(entry.path().c_str(), &status);
    std::string& shown = all[entry.path().lexically_relative(root)] = text(status.st_mode, " ");
    if (S_ISLNK(status.st_mode)) shown += fs::read_symlink(entry);
    if (!S_ISREG(status.st_mode)) continue;
    const std::string content = read_all(open_path(entry.path(), O_RDONLY).value(), 1 << 30).value();
    shown += text(status.st_nlink, " ", status.st_mtim.tv_nsec, " ", content.size(), " ",
                  std::hash<std::string>()(content));
  }
  return all;
}

// Many of these fail, on what is in their way.
void change_something(const fs::path& root, std::mt19937& random) {
  auto name = [&] { return root / std::array{"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a"}[random() % 7]; };
  const fs::path path = name();
  std::error_code ignored;
  const unsigned action = random() % 10;
  if (action == 0) fs::remove_all(path, ignored);
  if (action == 1) fs::create_directory(path, ignored);
  if (action == 2) fs::create_symlink(text("/nowhere/", random() % 2), path, ignored);
  if (action == 3) fs::create_hard_link(name(), path, ignored);
  if (action == 4) fs::rename(name(), path, ignored);
  if (action == 5) fs::resize_file(path, random() % 300'000, ignored);
  if (action == 6) chmod(path.c_str(), 0700 | random() % 0100);
  const auto file = action > 6 ? open_path(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0640) : Result<Fd>(Fd());
  if (!file || !*file) return;
  const std::string bytes(random() % 140'000, static_cast<char>(random() % 3));
  EXPECT(pwrite(file->get(), bytes.data(), bytes.size(), static_cast<off_t>(random() % 200'000)) >= 0);
}

TEST(parcel, the_copy_ends_up_the_same_whatever_changes_between_passes) {
  for (unsigned seed = 1; seed <= 60; ++seed) {
    const Note note(text("seed ", seed));
    std::mt19937 random(seed);
    const Scratch from;
    const Scratch to;
    Child packer(task::Pack{{from.path(".")}, true});
    Child unpacker(task::Unpack{.roots = {to.path(".")}});
    for (int round = 0; round < 5; ++round) {
      for (int count = 0; count < 12; ++count) change_something(from.path("."), random);
      pass(packer, unpacker, round < 4 ? parcel::kEndOfPass : parcel::kEnd);
    }
    EXPECT_EQ(packer.finish(), 0);
    EXPECT_EQ(unpacker.finish(), 0);
    EXPECT_EQ(listing(to.path(".")), listing(from.path(".")));
  }
}

TEST(parcel, holes_and_blocks_that_are_unchanged_do_not_travel) {
  const Scratch from;
  const Scratch to;
  const Fd file = open_path(from.path("big"), O_WRONLY | O_CREAT, 0600).value();
  EXPECT(write_all(file.get(), std::string(4 << 20, 'x')) && ftruncate(file.get(), 1L << 34) == 0);
  Child packer(task::Pack{{from.path(".")}, true});
  Child unpacker(task::Unpack{.roots = {to.path(".")}});
  EXPECT_LE(pass(packer, unpacker, parcel::kEndOfPass), 5 << 20);
  EXPECT_EQ(pwrite(file.get(), "y", 1, 100), 1);
  EXPECT_LE(pass(packer, unpacker, parcel::kEnd), parcel::kBlockBytes + 1000);
  EXPECT_EQ(packer.finish() + unpacker.finish(), 0);
  EXPECT_EQ(fs::file_size(to.path("big")), 1L << 34);
}

}  // namespace
}  // namespace bobbin::test
