#include "helper/modules.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/paths.h"
#include "common/process.h"
#include "common/socket.h"
#include "common/trusted_path.h"
#include "common/wire.h"

namespace bobbin::helper {
namespace {

Result<Fd> open_module(Module module) {
  auto program = open_trusted(paths::module_program(name_of(module)), O_RDONLY);
  if (!failed_with(program, ENOENT)) return blame(Cause::kConfiguration, std::move(program));
  const std::string path = paths::module_program(name_of(module));
  return Failure(
      Error{text("feature disabled: ", path, " is not installed on this node"), ENOPKG, Cause::kDenied});
}

Result<> check_enabled(Module module) {
  const Config config = TRY(Config::load());
  const auto refuse = [](const char* why) {
    return fail(Cause::kDenied, "feature disabled: ", why, " in ", paths::config_file());
  };
  if (module == Module::kExec && !config.has_exec()) return refuse("exec.enabled is not true");
  if (module == Module::kDevices && !config.has_devices())
    return refuse("[gpu], [fpga] or [devices] is not enabled");
  if (module == Module::kDocker && !config.has_docker())
    return refuse("set module.enabled=true under [docker]");
  if (module == Module::kRunc && !config.has_runc()) return refuse("set module.enabled=true under [runc]");
  if (module == Module::kTraffic && !config.has_traffic_control())
    return refuse("set feature.tc.enabled=true");
  if (module == Module::kCheckpoint && !config.has_checkpoints())
    return fail(Cause::kDenied, "checkpoints are off on this node: run `bobbin setup --checkpoints`");
  return {};
}

}  // namespace

Modules open_modules() {
  Modules modules;
  for (size_t index = 1; index < modules.size(); ++index)
    modules[index] = open_module(static_cast<Module>(index)).value_or(Fd());
  return modules;
}

// The descriptors keep their numbers. Were they moved, a failure would be reported to whatever took the place
// of the reply socket and of the audit trail's directory.
Result<> execute_module(const Context& helper, const Modules& modules, const Rights& rights,
                        std::string_view request, const Call& call, const Fd& slot) {
  if (rights.manner != Manner::kCleanUp) TRY(check_enabled(rights.module));
  const Fd installed = TRY(open_module(rights.module));
  const Fd& held = modules[static_cast<size_t>(rights.module)];
  const auto& [init, monitor, worker, localizer, filter] = helper.programs;
  std::vector<int> numbers = numbers_of(call.descriptors);
  numbers.insert(numbers.begin(),
                 {call.reply.get(), init.get(), monitor.get(), worker.get(), localizer.get(), filter.get()});
  const Fd handover = TRY(make_memory_file(wire::encode(Handover{helper.callers_own,
                                                                 helper.service,
                                                                 helper.filter,
                                                                 helper.cgroup_parent,
                                                                 audit::position(),
                                                                 {request.begin(), request.end()},
                                                                 numbers})));
  numbers.insert(numbers.end(), {handover.get(), slot.get()});
  for (const int number : numbers) TRY(check(fcntl(number, F_SETFD, 0), "pass on a descriptor"));
  const std::vector<std::string> words = {paths::module_program(name_of(rights.module)),
                                          text(handover.get())};
  return check(fexecve((held ? held : installed).get(), c_strings(words).data(), c_strings({}).data()),
               "execute ", words[0]);
}

}  // namespace bobbin::helper
