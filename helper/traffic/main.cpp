// Root's module that shapes the node's outgoing traffic, for a NodeManager.
#include <net/if.h>
#include <unistd.h>

#include <algorithm>

#include "common/process.h"
#include "common/trusted_path.h"
#include "helper/module/main.h"

namespace bobbin::helper {
namespace {

constexpr const char* kTc = "/sbin/tc";

bool is_device_name(const std::string& name) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || contains(std::string_view("_.-"), static_cast<char>(each));
  };
  return !name.empty() && name.size() < IFNAMSIZ && std::ranges::all_of(name, is_plain);
}

}  // namespace

template <>
Result<> perform(const Context& /*helper*/, const op::Shape& request, Call& call) {
  if (!is_device_name(request.rule.device))
    return fail(Cause::kInvalid, quote(request.rule.device), " is not the name of a network device");
  const auto words = split(text(kTc, request.rule.statistics ? " -s " : " ", words_of(request.rule)), ' ');
  const Fd program = TRY(context(open_trusted(kTc, O_PATH), "traffic control needs iproute2"));
  const Fd output = TRY(make_memory_file());
  TRY(bound_capabilities(op::kFilter));
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) {
    (void)execute(program, words, {}, {STDIN_FILENO, output.get(), output.get()});
    _exit(127);
  }
  const int status = TRY(wait_for_child(child));
  call.output = TRY(context(read_from_start(output, kMaxOutputBytes), "tc's output"));
  if (status == 0) return {};
  return fail("tc ", words_of(request.rule), ": ", printable(trim(std::exchange(call.output, {}))));
}

}  // namespace bobbin::helper

namespace bobbin::helper::audit {

inline void add(Subject& subject, const op::Shape& request) { subject.detail = words_of(request.rule); }

}  // namespace bobbin::helper::audit

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kTraffic>({arguments, arguments + count});
}
