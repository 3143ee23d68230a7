#include "helper/module/pattern.h"

#include <regex.h>
#include <unistd.h>

#include "common/process.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {
namespace {

enum Verdict : uint8_t { kFailed = 1, kMatches, kDiffers, kInvalid };
constexpr unsigned kSeconds = 5;

Verdict judge(const Account& account, const std::string& pattern, const std::string& path) {
  if (close_range(3, ~0U, 0) < 0 || !become(account)) return kFailed;
  alarm(kSeconds);
  regex_t compiled;
  if (regcomp(&compiled, text("^(", pattern, ")$").c_str(), REG_EXTENDED | REG_NOSUB) != 0) return kInvalid;
  return regexec(&compiled, path.c_str(), 0, nullptr, 0) == 0 ? kMatches : kDiffers;
}

}  // namespace

Result<bool> matches_without_privilege(const Account& account, const std::string& pattern,
                                       const std::string& path) {
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) _exit(judge(account, pattern, path));
  const int verdict = TRY(wait_for_child(child));
  if (verdict == kMatches || verdict == kDiffers) return verdict == kMatches;
  return fail(Cause::kDenied, "regex:", printable(pattern), " in an allow-list ",
              verdict == kInvalid ? "is not a valid expression" : "could not be matched");
}

}  // namespace bobbin::helper
