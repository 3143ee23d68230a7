#include "tests/system/harness/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>

namespace bobbin::test {
namespace {

long now_ms() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

const passwd& account(const std::string& user) {
  const passwd* entry = getpwnam(user.c_str());
  if (entry == nullptr) fail("no account " + user);
  return *entry;
}

void write_all(const Descriptor& file, const std::string& text, const std::string& path) {
  EXPECT_EQ(must(write(file.get(), text.data(), text.size()), "write " + path), text.size());
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words split(const std::string& text, char separator) {
  Words pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

Words sorted(Words words) {
  std::sort(words.begin(), words.end());
  return words;
}

int must(long result, const std::string& what, const char* file, int line) {
  if (result < 0) fail(what + ": " + std::strerror(errno), file, line);
  return static_cast<int>(result);
}

int patience_ms() { return in_vm() ? 240'000 : 60'000; }

Deadline::Deadline() : end_ms_(now_ms() + patience_ms()) {}

bool Deadline::nap() {
  usleep(nap_us_);
  nap_us_ = std::min(nap_us_ * 2, in_vm() ? 200'000U : 240'000U);
  return now_ms() < end_ms_;
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Descriptor open_path(const std::string& path, int flags) {
  return Descriptor(must(open(path.c_str(), flags | O_CLOEXEC, 0644), "open " + path));
}

bool wait_readable(int fd) {
  pollfd wanted = {fd, POLLIN, 0};
  return must(poll(&wanted, 1, patience_ms()), "poll") == 1;
}

bool exists(const std::string& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0;
}

struct stat stat_of(const std::string& path) {
  struct stat status = {};
  must(lstat(path.c_str(), &status), "stat " + path);
  return status;
}

std::string owner_and_mode(const std::string& path) {
  const struct stat status = stat_of(path);
  std::array<char, 40> text = {};
  (void)std::snprintf(text.data(), text.size(), "%u:%u %o", status.st_uid, status.st_gid,
                      status.st_mode & ALLPERMS);
  return text.data();
}

std::string read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 16384> block = {};
  for (ssize_t size = 0; (size = read(file.get(), block.data(), block.size())) > 0;)
    text.append(block.data(), size);
  return text;
}

std::string read_link(const std::string& path) {
  std::string target(PATH_MAX, '\0');
  target.resize(must(readlink(path.c_str(), target.data(), target.size()), "readlink " + path));
  return target;
}

void write_file(const std::string& path, const std::string& text, mode_t mode) {
  const bool is_new = !exists(path);
  write_all(open_path(path, O_WRONLY | O_CREAT | O_TRUNC), text, path);
  if (is_new) must(chmod(path.c_str(), mode), "chmod " + path);
}

void append_file(const std::string& path, const std::string& text) {
  write_all(open_path(path, O_WRONLY | O_APPEND), text, path);
}

void make_directory(const std::string& path, const std::string& owner, mode_t mode) {
  must(mkdir(path.c_str(), mode), "mkdir " + path);
  must(chown(path.c_str(), uid_of(owner), gid_of(owner)), "chown " + path);
  must(chmod(path.c_str(), mode), "chmod " + path);
}

Words list_directory(const std::string& path) {
  Words names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) {
    const std::string name = static_cast<const char*>(entry->d_name);
    if (name != "." && name != "..") names.push_back(name);
  }
  closedir(directory);
  return sorted(names);
}

Words subdirectories(const std::string& path) {
  Words names = list_directory(path);
  std::erase_if(names, [&](const std::string& name) { return !exists(path + "/" + name + "/."); });
  return names;
}

std::string field(const std::string& text, const std::string& key) {
  for (std::string line : split(text)) {
    std::replace(line.begin(), line.end(), '\t', ' ');
    const Words words = split(line, ' ');
    if (words.empty() || (words[0] != key && words[0] != key + ":")) continue;
    std::string value;
    for (size_t i = 1; i < words.size(); ++i) value.append(i > 1 ? " " : "").append(words[i]);
    return value;
  }
  return "(no " + key + ")";
}

std::string proc(long pid, const std::string& name) { return "/proc/" + std::to_string(pid) + "/" + name; }

std::string proc_status(long pid, const std::string& key) {
  return field(read_file(proc(pid, "status")), key);
}

bool is_alive(long pid) {
  const std::string state = proc_status(pid, "State");
  return state != "(no State)" && state[0] != 'Z' && state[0] != 'X';
}

void kill_and_wait(long pid) {
  EXPECT_GE(pid, 2);  // To kill(), 0 and -1 name many processes.
  must(kill(static_cast<pid_t>(pid), SIGKILL), "kill " + std::to_string(pid));
  EVENTUALLY(!is_alive(pid));
}

uid_t uid_of(const std::string& user) { return account(user).pw_uid; }
gid_t gid_of(const std::string& user) { return account(user).pw_gid; }

std::string all_four(unsigned id) {
  const std::string text = std::to_string(id);
  return text + " " + text + " " + text + " " + text;
}

void use_private_mounts() {
  must(unshare(CLONE_NEWNS), "unshare");
  must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private");
}

void mount_dead_fuse(const std::string& path, const std::string& user) {
  make_directory(path, user);
  const Descriptor server = open_path("/dev/fuse", O_RDWR);
  const std::string options = "fd=" + std::to_string(server.get()) +
                              ",rootmode=40000,user_id=" + std::to_string(uid_of(user)) +
                              ",group_id=" + std::to_string(gid_of(user));
  must(mount("bucket", path.c_str(), "fuse.bucket", MS_NOSUID | MS_NODEV, options.c_str()), "mount " + path);
}

ChangedMode::ChangedMode(std::string path, const std::string& owner, mode_t mode)
    : path_(std::move(path)), before_(stat_of(path_)) {
  must(chown(path_.c_str(), uid_of(owner), before_.st_gid), "chown " + path_);
  must(chmod(path_.c_str(), mode), "chmod " + path_);
}

ChangedMode::~ChangedMode() {
  if (chown(path_.c_str(), before_.st_uid, before_.st_gid) != 0 ||
      chmod(path_.c_str(), before_.st_mode) != 0) {
    std::perror(path_.c_str());
  }
}

}  // namespace bobbin::test
