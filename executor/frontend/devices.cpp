#include "executor/frontend/devices.h"

#include <unistd.h>

#include "common/paths.h"
#include "executor/api/nodemanager.h"
#include "executor/client/client.h"
#include "executor/client/configuration.h"

namespace bobbin::frontend {
namespace {

constexpr uint32_t kNvidiaMajor = 195;
constexpr uint32_t kFpgaMajor = 246;
constexpr std::string_view kDeniedNumbers = "devices.denied-numbers";

Result<std::vector<Device>> accelerators_to_deny(const Config& config, const IsolateDevices& form) {
  const std::string_view section = name_of(form.module);
  const uint32_t major = TRY(config.number(section, text(section, ".major-device-number"),
                                           form.module == DeviceModule::kGpu ? kNvidiaMajor : kFpgaMajor));
  const std::string minors_key = text(section, ".allowed-device-minor-numbers");
  const Words managed = config.list(section, minors_key);
  std::vector<Device> denied = form.excluded;
  for (Device& device : denied) {
    device.major_number = major;
    if (!managed.empty() && !contains(managed, text(device.minor_number)))
      return refuse(kFailed, "minor number ", device.minor_number, " is not in ", minors_key);
  }
  return denied;
}

// The configuration gives numbers only, which a character and a block device can share.
Result<std::vector<Device>> others_to_deny(const Config& config, const IsolateDevices& form) {
  const std::string_view section = name_of(form.module);
  std::vector<Device> denied = form.excluded;
  for (const auto& numbers : config.list(section, kDeniedNumbers)) {
    auto device = parse_device_numbers(numbers);
    if (!device) return config.reject(section, kDeniedNumbers, "a list of MAJOR:MINOR");
    if (contains(form.allowed, *device))
      return refuse(kFailed, "device ", numbers, " cannot be allowed: it is in ", kDeniedNumbers);
    if (access(("/sys/dev/block/" + numbers).c_str(), F_OK) == 0) device->kind = DeviceKind::kBlock;
    denied.push_back(*device);
  }
  return denied;
}

}  // namespace

Result<std::vector<Device>> devices_to_deny(const Config& config, const IsolateDevices& form) {
  if (!config.enabled(name_of(form.module), kModuleEnabledKey)) {
    return refuse(kFeatureDisabled, "feature disabled: set ", kModuleEnabledKey, "=true under [",
                  name_of(form.module), "] in ", paths::config_file());
  }
  const bool generic = form.module == DeviceModule::kDevices;
  return or_exit(kBadConfiguration,
                 generic ? others_to_deny(config, form) : accelerators_to_deny(config, form));
}

Result<int> perform(const IsolateDevices& form) {
  const Config config = TRY(or_exit(kBadConfiguration, client::read_config()));
  const api::DenyDevicesParameters parameters{form.container, form.module,
                                              TRY(devices_to_deny(config, form))};
  if (parameters.devices.empty()) return kSuccess;
  const auto denied = client::Client().call<api::Nothing>(api::nodemanager_method("DenyDevices"), parameters);
  if (denied) return kSuccess;
  return refuse(denied.error().cause == Cause::kConfiguration ? kBadConfiguration : kCgroupFailed,
                denied.error().message);
}

}  // namespace bobbin::frontend
