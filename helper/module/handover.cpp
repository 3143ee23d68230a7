#include <sys/prctl.h>
#include <unistd.h>

#include "helper/module/main.h"

namespace bobbin::helper {
namespace {

constexpr size_t kMaxHandoverBytes = 8 << 20;
constexpr ptrdiff_t kFirstOwnDescriptor = 6;

Result<Handover> read_handover(const std::vector<std::string>& arguments) {
  const Fd file(arguments.size() == 2 ? parse_number<int>(arguments[1]).value_or(-1) : -1);
  TRY(check(close_range(3, ~0U, CLOSE_RANGE_CLOEXEC), "keep the descriptors from other programs"));
  Handover handover = TRY(wire::decode<Handover>(TRY(read_from_start(file, kMaxHandoverBytes))));
  if (std::ssize(handover.descriptors) < kFirstOwnDescriptor) return fail("too few descriptors");
  return handover;
}

Result<Context> context_from(const Handover& handover) {
  const auto given = [&](size_t index) { return Fd(handover.descriptors[index]); };
  Context helper{handover.callers_own,
                 handover.service,
                 {},
                 {given(1), given(2), given(3), given(4), given(5)},
                 handover.filter,
                 {},
                 handover.cgroup_parent};
  helper.records = TRY(Records::open());
  helper.layout = TRY(cgroups::discover());
  return helper;
}

// At the exec, root gained the whole bounding set. That is given up before the operation is parsed. Docker's
// client must not gain it again: it would lose the signal that ends it with its parent.
Result<> serve(const Handover& handover, Decoder decoder, Call& call) {
  const std::string_view request(handover.request.data(), handover.request.size());
  const auto [id, row] = TRY(heading_of(request));
  const Rights& rights = op::kRights[row];
  call.id = id;
  const auto configured = audit::take_over(handover.audit);
  audit::name(rights.name);
  if (rights.manner != Manner::kCleanUp) TRY(Result<>(configured));
  Context helper = TRY(context_from(handover));
  TRY(keep_capabilities(rights.capabilities, rights.capabilities));
  if (rights.module == Module::kDocker) TRY(bound_capabilities(rights.capabilities));
  const Work work = TRY(context(decoder(row, request, helper.records), "helper request"));
  audit::attempt();
  return work(helper, call);
}

}  // namespace

int serve_handover(const std::vector<std::string>& arguments, Decoder decoder) {
  const auto handover = read_handover(arguments);
  if (!handover) {
    (void)write_all(STDERR_FILENO,
                    text("only bobbin-helper starts this program: ", handover.error().message, "\n"));
    return 1;
  }
  prctl(PR_SET_NAME, "bobbin-helper");  // Older kernels would name it by its descriptor's number.
  Call call{0, Fd(handover->descriptors.front())};
  for (auto each = handover->descriptors.begin() + kFirstOwnDescriptor; each != handover->descriptors.end();
       ++each)
    call.descriptors.emplace_back(*each);
  call.finish(serve(*handover, decoder, call));
  return 0;
}

}  // namespace bobbin::helper
