// The operations that concern a user and no container.
#include <unistd.h>

#include "common/process.h"
#include "common/socket.h"
#include "helper/directories.h"
#include "helper/perform.h"
#include "helper/privilege.h"

namespace bobbin::helper {

Result<> perform(const Context& /*helper*/, const op::CheckUser& request, Call& call) {
  call.answer(TRY(PermittedUser::check(request.user)).account().uid);
  return {};
}

Result<> perform(const Context& helper, const op::MakeDirectories& request, Call& /*call*/) {
  return give_directories(helper.service, TRY(PermittedUser::check(request.user)), request.directories);
}

Result<> perform(const Context& helper, const op::StartWorker& request, Call& call) {
  if (call.descriptors.size() != op::StartWorker::kCount) {
    return fail(Cause::kInvalid, "a worker needs ", int{op::StartWorker::kCount}, " descriptors");
  }
  const PermittedUser user = TRY(PermittedUser::check(request.user));
  TRY(check(setsid(), "setsid"));
  TRY(helper.callers_own.apply());
  TRY(forbid_new_privileges());
  TRY(become(user.account()));
  umask(027);
  call.answer(0);
  return execute(helper.programs.worker, {"bobbin-worker"}, {}, numbers_of(call.descriptors));
}

}  // namespace bobbin::helper
