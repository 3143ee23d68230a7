#include "helper/shared/confinement.h"

#include "common/isolation.h"
#include "common/labels.h"
#include "common/paths.h"

namespace bobbin::helper {
Failure refuse_below(Isolation least, const std::string& asked, const std::string& remedy) {
  return fail(Cause::kDenied, kLeastIsolationKey, " in ", paths::config_file(), " is ", name_of(least),
              ", so ", asked, " is refused: ", remedy);
}

Result<> check_own_domain() {
  if (!labels::policy_is_loaded() || !TRY(labels::context_for(labels::kContainer)).empty()) return {};
  return fail(Cause::kDenied,
              "Bobbin's SELinux module is loaded, but the helper is not in its domain: run `bobbin setup`, "
              "and then run `bobbin daemon stop`");
}

Result<> admit(Context& helper, const op::Launch& request) {
  TRY(check_own_domain());
  const Config config = TRY(Config::load());
  const Isolation least = TRY(least_isolation(config));
  if (request.isolation >= least) return helper.filter.update(config, helper.programs.filter);
  const std::string remedy = least == Isolation::kDocker
                                 ? "give the job an image"
                                 : text("use --isolation ", name_of(least),
                                        ", or for a NodeManager set yarn.isolation=", name_of(least),
                                        " in [bobbin] and run `bobbin daemon stop`");
  return refuse_below(least, text("the isolation ", name_of(request.isolation)), remedy);
}

}  // namespace bobbin::helper
