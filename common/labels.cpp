#include "common/labels.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/ids.h"

namespace bobbin::labels {
namespace {

constexpr const char* kNoContext = "\n";
constexpr size_t kMaxContextBytes = 4096;

// One category from each band. Every level has as many as any other, so none dominates another, and two
// scopes have the same with a chance of 2^-40. The kernel keeps the categories from 768 in one block of
// memory.
constexpr int kFirstCategory = 768;
constexpr int kBands = 8;
constexpr int kBandWidth = 32;

// Only root and the service account choose ids, so the hash need not withstand a search.
uint64_t hash_of(const std::string& scope) {
  uint64_t hash = 0;
  for (const unsigned char byte : scope) {
    hash = (hash + byte + 1) * 0x9e3779b97f4a7c15;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
    hash ^= hash >> 29;
  }
  return hash;
}

}  // namespace

Result<std::vector<std::string>> context_of(const std::string& process) {
  auto found = read_path(text("/proc/", process, "/attr/current"), kMaxContextBytes);
  // No security module, or none that labels processes.
  if (failed_with(found, EINVAL) || failed_with(found, ENOENT) || failed_with(found, EOPNOTSUPP)) return {};
  return split(TRY(context(std::move(found), "read an SELinux context")).c_str(), ':');
}

Result<> set_attribute(const char* name, const std::string& value) {
  const Fd file = TRY(open_path(text("/proc/thread-self/attr/", name), O_WRONLY));
  return context(write_all(file.get(), value), "take the SELinux context ", value);
}

// The id of a localizer is its container's, and goes on after a dot.
std::string scope_of(const std::string& name) {
  const std::string application = yarn_application_of(name.substr(0, name.find('.')));
  return application.empty() ? name : text(kApplication, application);
}

std::string level_of(const std::string& name) {
  std::string level = "s0";
  uint64_t hash = hash_of(scope_of(name));
  for (int band = 0; band < kBands; ++band, hash /= kBandWidth)
    level += text(band == 0 ? ":c" : ",c", kFirstCategory + band * kBandWidth + hash % kBandWidth);
  return level;
}

Result<std::string> context_for(std::string_view type, const std::string& name) {
  const std::vector<std::string> own = TRY(context_of("thread-self"));
  if (own.size() < 4 || !own[2].starts_with("bobbin")) return "";
  return text(own[0], ":", type == kJobFile ? "object_r" : own[1], ":", type, ":",
              name.empty() ? "s0" : level_of(name));
}

Result<> execute_as(std::string_view type, const std::string& name) {
  const std::string wanted = TRY(context_for(type, name));
  return wanted.empty() ? Result<>() : set_attribute("exec", wanted);
}

Result<> make_directory(int at, const std::string& path, mode_t mode, const std::string& name) {
  const std::string wanted = name.empty() ? "" : TRY(context_for(kJobFile, name));
  if (!wanted.empty()) TRY(set_attribute("fscreate", wanted));
  const int failure = mkdirat(at, path.c_str(), mode) == 0 || errno == EEXIST ? 0 : errno;
  if (!wanted.empty()) TRY(set_attribute("fscreate", kNoContext));
  return failure == 0 ? Result<>() : fail_with_errno(failure, "mkdir");
}

// Anyone may look at a boolean, but not everyone may have a context checked.
bool policy_is_loaded() { return access("/sys/fs/selinux/booleans/bobbin_jobs_use_setuid", F_OK) == 0; }

bool has_type(const std::string& path, std::string_view type) {
  std::array<char, kMaxContextBytes + 1> label{};
  return getxattr(path.c_str(), "security.selinux", label.data(), kMaxContextBytes) > 0 &&
         std::string_view(label.data()).find(text(":", type, ":")) != std::string_view::npos;
}

}  // namespace bobbin::labels
