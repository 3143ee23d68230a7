#include "executor/localizer/confinement.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "executor/confine/calls.h"
#include "executor/confine/writes.h"

namespace bobbin::task {
namespace {

using confine::Permits;

// Landlock does not govern modes, and one that let others write would open every entry to them.
constexpr uint32_t kOthersWrite = S_IWGRP | S_IWOTH;
constexpr auto kPrivateModes = std::to_array<confine::Permit>({
    {SYS_fchmod, {1, 0, kOthersWrite}},
    {SYS_fchmodat, {2, 0, kOthersWrite}},
#ifdef SYS_chmod
    {SYS_chmod, {1, 0, kOthersWrite}},
#endif
});

// Some systems keep a user's Kerberos tickets there.
constexpr auto kKeyrings = std::to_array<confine::Permit>({SYS_keyctl, SYS_add_key, SYS_request_key});

Result<> read_only() {
  TRY(confine::write_only({}));
  return confine::allow_only({confine::kOpening, confine::kLibraries});
}

Result<> limit(const ScanImages& /*task*/) { return read_only(); }

Result<> limit(const Delete& /*task*/) {
  TRY(confine::write_only({.remove_directories = true, .remove_files = true}));
  return confine::allow_only({confine::kOpening, confine::kChangingFiles, confine::kChangingModes});
}

// It confines itself once it has made its entry.
Result<> limit(const Fetch& /*task*/) { return {}; }
Result<> limit(const FetchLayout& /*task*/) { return {}; }

}  // namespace

Result<> confine_for(const LocalizerTask& task) {
  return std::visit([](const auto& work) { return limit(work); }, task.work);
}

Result<> confine_for(const RewriterTask& /*task*/) { return read_only(); }

// After a failure it removes the entry itself.
Result<> confine_to_entry(const Fetch& task, const std::string& entry) {
  const bool remote = task.source.scheme == Scheme::kHttp || task.source.scheme == Scheme::kWebHdfs;
  TRY(confine::write_only({.beneath = {entry}, .hard_links = true, .remove_directories = true}));
  return confine::allow_only({confine::kOpening, confine::kChangingFiles, kPrivateModes, confine::kLibraries,
                              remote ? confine::kInternet : Permits(),
                              task.source.scheme == Scheme::kWebHdfs ? Permits(kKeyrings) : Permits()});
}

}  // namespace bobbin::task
