// Devices that a container is kept from.
#pragma once

#include <cstdint>

#include "common/fields.h"

namespace bobbin {

// Each is spelt as its section of the configuration is.
enum class DeviceModule : uint8_t { kGpu, kFpga, kDevices };
constexpr auto names_of(DeviceModule /*tag*/) { return std::array{"gpu", "fpga", "devices"}; }

enum class DeviceKind : uint8_t { kCharacter, kBlock };
constexpr auto names_of(DeviceKind /*tag*/) { return std::array{"c", "b"}; }

struct Device {
  DeviceKind kind = DeviceKind::kCharacter;
  uint32_t major_number = 0;
  uint32_t minor_number = 0;
  BOBBIN_FIELDS(kind, major_number, minor_number)

  bool operator==(const Device&) const = default;
};

}  // namespace bobbin
