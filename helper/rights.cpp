#include "helper/rights.h"

#include <sys/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/known_capability.h"

namespace bobbin::helper {
namespace {

// Only a container that runs as its image's user is signalled by root.
Capabilities needs_of(Feature feature) {
  if (feature == Feature::kDocker) return kCaps<CAP_KILL>;
  return feature == Feature::kDevices ? kFilterDevices : kLaunch;
}

bool is_enabled(Feature feature, const Config& config) {
  if (feature == Feature::kDocker) return docker_is_enabled(config);

  bool enabled = feature == Feature::kCore;
  for (const char* module : names_of(DeviceModule{}))
    enabled = enabled || config.enabled(module, kModuleEnabledKey);
  return enabled;
}

// The kernel has each set in two halves.
using Sets = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

Result<Capabilities> permitted() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  Sets sets{};
  TRY(check(syscall(SYS_capget, &header, sets.data()), "read the helper's capabilities"));
  return Capabilities{sets[1].permitted} << 32 | sets[0].permitted;
}

Result<> keep_only(Capabilities kept, Capabilities effective) {
  auto half = [](Capabilities set, int shift) { return static_cast<uint32_t>(set >> shift); };
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const Sets sets{{{half(effective, 0), half(kept, 0), 0}, {half(effective, 32), half(kept, 32), 0}}};
  TRY(check(syscall(SYS_capset, &header, sets.data()), "give up capabilities"));
  return TRY(permitted()) == kept ? Result<>() : fail("capabilities remain after they were given up");
}

}  // namespace

// Only those of the operations that run in the helper itself are in effect.
Result<Holdings> Holdings::keep_for(const Config& config) {
  Holdings kept;

  for (const Feature feature : {Feature::kCore, Feature::kDevices, Feature::kDocker}) {
    if (is_enabled(feature, config)) kept.wanted_ |= needs_of(feature);
  }
  kept.held_ = kept.wanted_ & TRY(permitted());
  TRY(keep_only(kept.held_, kept.held_ & kReach));
  return kept;
}

bool Holdings::fall_short_of(Feature feature) const {
  if ((needs_of(feature) & ~wanted_) == 0) return false;
  const auto config = Config::load();
  return config && is_enabled(feature, *config);
}

// A program that root executes gets the whole bounding set. Docker's client has no use for it, and by gaining
// anything it would lose the signal that ends it with its parent.
Result<> Holdings::narrow_to(const Rights& rights) const {
  const Capabilities kept = rights.capabilities & held_;
  TRY(keep_only(kept, kept));
  for (cap_value_t each = 0; rights.feature == Feature::kDocker && is_known_capability(each); ++each) {
    if ((kept >> each & 1) == 0) TRY(check(cap_drop_bound(each), "drop capability ", each));
  }
  return {};
}

}  // namespace bobbin::helper
