// The operations that check a user, or start a job or a program as one.

#include <unistd.h>

#include "common/process.h"
#include "common/socket.h"
#include "helper/shared/directories.h"
#include "helper/shared/launch.h"
#include "helper/shared/monitor.h"

namespace bobbin::helper {
namespace {

// A daemon that is not told of the program clears up after it at once, and would miss what it made later.
Failure run_program(const Fd& program, const char* name, Call& call) {
  if (!call.answer(0)) return fail("the daemon cannot be answered");
  return execute(program, {name}, {}, numbers_of(call.descriptors));
}

}  // namespace

template <>
Result<> perform(const Context& /*helper*/, const op::CheckUser& request, Call& call) {
  call.answer(TRY(PermittedUser::check(request.user)).account().uid);
  return {};
}

template <>
Result<> perform(const Context& helper, const op::MakeDirectories& request, Call& /*call*/) {
  return give_directories(helper.service, TRY(PermittedUser::check(request.user)), request.directories);
}

template <>
Result<> perform(const Context& helper, const op::Launch& request, Call& call) {
  return launch(helper, request, call, {});
}

template <>
Result<> perform(const Context& helper, const op::StartWorker& request, Call& call) {
  TRY(become_worker(helper, TRY(PermittedUser::check(request.user)).account(), call));
  return run_program(helper.programs.worker, "bobbin-worker", call);
}

template <>
Result<> perform(const Context& helper, const op::SetLinks& request, Call& call) {
  const Record record = TRY(helper.records.read(request.id));
  const PermittedUser user = TRY(PermittedUser::check_again(record.user, record.uid));
  TRY(become_worker(helper, user.account(), call));
  const Fd work_dir = TRY(open_path(record.work_dir, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  TRY(check(fchdir(work_dir.get()), "enter ", printable(record.work_dir)));
  return run_program(helper.programs.worker, "bobbin-worker", call);
}

template <>
Result<> perform(const Context& helper, const op::StartLocalizer& request, Call& call) {
  const Account account =
      request.user ? TRY(PermittedUser::check(*request.user)).account() : TRY(cache_account(helper.service));
  TRY(become_worker(helper, account, call));
  return run_program(helper.programs.localizer, "bobbin-localizer", call);
}

}  // namespace bobbin::helper
