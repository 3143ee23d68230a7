// bobbin-helper, the one program that is setuid root. It takes requests from the daemon on its standard
// input, one packet each, and ends when that socket closes.
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "cgroups/parent.h"
#include "common/isolation.h"
#include "common/paths.h"
#include "common/socket.h"
#include "common/trusted_path.h"
#include "helper/entry.h"
#include "helper/modules.h"
#include "helper/shared/dispatch.h"

namespace bobbin::helper {
namespace {

struct Helper {
  Context context;
  Modules modules;
  Fd root_slots;  // each child that is root locks one byte of it
  Fd channel;
};

Result<Fd> open_program(std::string_view name) {
  return blame(Cause::kConfiguration, open_trusted(paths::internal_program(name), O_RDONLY));
}

// Returns the configuration's text. Between requests, only what the inline operations need is in effect.
Result<std::string> establish(Helper& helper, uid_t caller) {
  Context& context = helper.context;
  context.callers_own = TRY(Inheritance::of_caller());
  TRY(become_wholly_root());
  const Config config = TRY(Config::load());
  context.service = TRY(identify_service(config, caller));
  context.records = TRY(Records::open());
  context.programs.init = TRY(open_program("bobbin-init"));
  context.programs.monitor = TRY(open_program("bobbin-monitor"));
  context.programs.worker = TRY(open_program("bobbin-worker"));
  context.programs.localizer = TRY(open_program("bobbin-localizer"));
  context.programs.filter = TRY(open_program("bobbin-filter"));
  TRY(least_isolation(config));
  TRY(context.filter.update(config, context.programs.filter));
  context.cgroup_parent = TRY(config.cgroup_parent());
  context.layout = TRY(cgroups::discover());
  TRY(cgroups::settle_in_parent(context.layout, context.cgroup_parent));
  helper.modules = open_modules();
  helper.root_slots = TRY(make_memory_file());
  TRY(keep_capabilities(op::kLaunch, op::kReach));
  return config.content();
}

// This process and its forks share the lock, until the last has ended or has executed a program that is no
// module.
Result<Fd> take_root_slot(const Fd& slots) {
  Fd taken = TRY(own(open(text("/proc/self/fd/", slots.get()).c_str(), O_RDWR | O_CLOEXEC),
                     "count the helper's children"));
  for (off_t tried = 0; tried < kMaxRootChildren; ++tried) {
    const struct flock slot {
      .l_type = F_WRLCK, .l_start = (getpid() + tried) % kMaxRootChildren, .l_len = 1
    };
    if (fcntl(taken.get(), F_OFD_SETLK, &slot) == 0) return taken;
  }
  return fail_with_errno(EAGAIN, "the helper works on ", kMaxRootChildren, " requests at once");
}

// A module's request has no `work`: the helper reads only its heading, and audits it only if the module does
// not start.
Result<> work_in_child(Helper& helper, const Rights& rights, const Work& work, std::string_view request,
                       Call& call) {
  helper.channel.close();
  (void)signal(SIGCHLD, SIG_DFL);
  auto slot = take_root_slot(helper.root_slots);
  if (slot && !work)
    slot = Failure(execute_module(helper.context, helper.modules, rights, request, call, *slot).error());
  audit::attempt();
  if (!slot) return Failure(slot.error());
  TRY(keep_capabilities(rights.capabilities, rights.capabilities));
  return work(helper.context, call);
}

Result<> dispatch(Helper& helper, const Received& packet, Call& call) {
  if (packet.truncated) {
    return fail(Cause::kInvalid, "the request is larger than ", kMaxRequestBytes, " bytes or ",
                kMaxDescriptors, " descriptors, or SELinux denies the helper one of them");
  }
  const auto [id, row] = TRY(context(heading_of(packet.bytes), "helper request"));
  const Rights& rights = op::kRights[row];
  Work work;
  if (rights.module == Module::kCore)
    work = TRY(context(decode<Module::kCore>(row, packet.bytes, helper.context.records), "helper request"));
  call.id = id;
  audit::name(rights.name);
  if (rights.manner == Manner::kInline) {
    audit::attempt();
    return work(helper.context, call);
  }
  const pid_t child = fork();
  TRY(check(child, "fork"));
  if (child == 0) {
    call.finish(work_in_child(helper, rights, work, packet.bytes, call));
    _exit(0);
  }
  call.reply.close();
  return {};
}

Result<Call> open_call(const Context& helper, std::vector<Fd> descriptors) {
  if (descriptors.empty()) return fail(Cause::kInvalid, "the request has no reply socket");
  Fd reply = std::move(descriptors.front());
  descriptors.erase(descriptors.begin());
  TRY(context(check_socket_leads_to(reply, helper.service.account.uid), "the request's reply socket"));
  return Call{0, std::move(reply), std::move(descriptors)};
}

void handle(Helper& helper, Received packet) {
  audit::begin();
  auto call = open_call(helper.context, std::move(packet.descriptors));
  if (call) return call->finish(dispatch(helper, packet, *call));
  audit::conclude(Failure(call.error()));
  send_reply(helper.channel, 0, Failure(call.error()));
}

// An empty packet reads just like the end of the stream.
bool has_hung_up(const Fd& channel) {
  pollfd watched{channel.get(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) != 0;
}

Result<> serve(Helper& helper) {
  const uid_t caller = getuid();
  const auto configuration = establish(helper, caller);
  TRY(audit::start(caller, configuration ? Result<>() : Failure(configuration.error())));
  (void)signal(SIGCHLD, SIG_IGN);  // the kernel reaps; outcomes travel by reply socket and status file
  send_reply(helper.channel, 0, 0, configuration->size() <= kMaxOutputBytes ? *configuration : "");
  std::vector<char> buffer(kMaxRequestBytes);
  while (true) {
    Received packet = TRY(receive_bytes(helper.channel, buffer));
    if (packet.bytes.empty() && has_hung_up(helper.channel)) return {};
    handle(helper, std::move(packet));
  }
}

}  // namespace

}  // namespace bobbin::helper

int main() {
  using namespace bobbin;
  auto channel = helper::reset_process();
  if (!channel) {
    (void)helper::audit::start(getuid(), Failure(channel.error()));
    // Standard error is the caller's choice of file, so it is not written as root.
    if (setuid(getuid()) == 0)
      (void)write_all(
          STDERR_FILENO,
          text("bobbin-helper: only bobbind starts this program: ", channel.error().message, "\n"));
    return 1;
  }
  helper::Helper running{.channel = std::move(*channel)};
  const auto served = helper::serve(running);
  if (!served) helper::send_reply(running.channel, 0, Failure(served.error()));
  return served ? 0 : 1;
}
