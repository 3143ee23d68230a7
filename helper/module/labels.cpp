#include "helper/module/labels.h"

namespace bobbin::labels {

Result<> enter(std::string_view type) {
  const std::string wanted = TRY(context_for(type));
  return wanted.empty() ? Result<>() : set_attribute("current", wanted);
}

Result<> check_job(pid_t pid, const std::string& name) {
  if (TRY(context_for(kContainer)).empty()) return {};
  const std::vector<std::string> found = TRY(context_of(text(pid)));
  if (found.size() == 5 && (found[2] == kContainer || found[2] == kRestored) &&
      text(found[3], ":", found[4]) == level_of(name))
    return {};
  return fail(Cause::kDenied, "the job has the SELinux context ", quote(join(found, ":")), ", not its own");
}

}  // namespace bobbin::labels
