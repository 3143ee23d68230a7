// bobbin-mover: carries one checkpoint to or from a file or another node, as the service account. It can
// block, and it is all that speaks TLS, so the daemon does neither. It decides nothing, and ends with its
// daemon.
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "executor/confine/programs.h"
#include "executor/mover/streams.h"
#include "executor/mover/transfers.h"

namespace bobbin::mover {
namespace {

Result<json::Value> carry_out(Delivery given) {
  const Order order = TRY(json::to<Order>(TRY(given.note.content())));
  TRY(context(confine::as_mover(order.purpose == Purpose::kCall), "confine the mover"));
  if (order.purpose == Purpose::kCall) return call(order);
  if (given.descriptors.empty()) return fail("the mover was given nothing to work on");
  if (order.purpose == Purpose::kServe) return serve(order, std::move(given.descriptors.front()));
  return order.purpose == Purpose::kSave ? save(order, std::move(given.descriptors))
                                         : load(std::move(given.descriptors));
}

}  // namespace
}  // namespace bobbin::mover

int main() {
  using namespace bobbin;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  (void)signal(SIGPIPE, SIG_IGN);
  auto given = mover::receive_note(Fd(dup(STDIN_FILENO)));
  if (!given) {
    (void)write_all(STDERR_FILENO, "bobbin-mover: only bobbind starts this program\n");
    return 1;
  }
  mover::tell(mover::Verb::kEnd, mover::carry_out(std::move(*given)));
  return 0;
}
