// The capabilities that each operation is performed with. The helper itself holds only those of the features
// that are enabled. It leaves the bounding set whole, for CRIU and for the setuid programs of jobs at
// Hadoop's level.
#pragma once

#include <linux/capability.h>

#include "common/config.h"
#include "common/operations.h"

namespace bobbin::helper {

using Capabilities = uint64_t;

template <int... kNumbers>
constexpr Capabilities kCaps = (Capabilities{0} | ... | (Capabilities{1} << kNumbers));

constexpr auto kReach = kCaps<CAP_DAC_OVERRIDE>;  // the service account's cgroups, and jobs' files in /proc
constexpr auto kBecome = kCaps<CAP_SETUID, CAP_SETGID>;
constexpr auto kGive = kReach | kBecome | kCaps<CAP_CHOWN, CAP_FOWNER, CAP_FSETID>;
constexpr auto kWork = kBecome | kCaps<CAP_SETPCAP>;  // which empties the bounding set
constexpr auto kMount = kCaps<CAP_SYS_ADMIN>;
constexpr auto kInspect = kCaps<CAP_SYS_PTRACE>;
constexpr auto kEnter = kInspect | kMount | kCaps<CAP_SYS_CHROOT>;  // another process's mount namespace
constexpr auto kLaunch = kGive | kWork | kEnter | kCaps<CAP_MKNOD, CAP_SYS_NICE, CAP_SYS_RESOURCE>;
constexpr auto kEngine = kReach | kCaps<CAP_SETPCAP>;
constexpr auto kFilterDevices = kReach | kCaps<CAP_SYS_ADMIN, CAP_NET_ADMIN>;

enum class Feature : uint8_t { kCore, kDevices, kDocker, kCheckpoints };

struct Rights {
  const char* operation;
  Feature feature;
  Capabilities capabilities;
};

// clang-format off
constexpr Rights rights_of(const op::CheckUser& /*op*/)       { return {"CheckUser",       Feature::kCore,        0}; }
constexpr Rights rights_of(const op::MakeDirectories& /*op*/) { return {"MakeDirectories", Feature::kCore,        kGive}; }
constexpr Rights rights_of(const op::Launch& /*op*/)          { return {"Launch",          Feature::kCore,        kLaunch}; }
constexpr Rights rights_of(const op::LaunchService& /*op*/)   { return {"LaunchService",   Feature::kCore,        kLaunch}; }
constexpr Rights rights_of(const op::Signal& /*op*/)          { return {"Signal",          Feature::kCore,        kReach | kBecome | kCaps<CAP_KILL>}; }
constexpr Rights rights_of(const op::Freeze& /*op*/)          { return {"Freeze",          Feature::kCore,        kReach}; }
constexpr Rights rights_of(const op::Thaw& /*op*/)            { return {"Thaw",            Feature::kCore,        kReach}; }
constexpr Rights rights_of(const op::Kill& /*op*/)            { return {"Kill",            Feature::kCore,        kReach}; }
constexpr Rights rights_of(const op::Release& /*op*/)         { return {"Release",         Feature::kCore,        kReach}; }
constexpr Rights rights_of(const op::SetAllocation& /*op*/)   { return {"SetAllocation",   Feature::kCore,        kReach | kInspect | kCaps<CAP_SYS_RESOURCE>}; }
constexpr Rights rights_of(const op::Reclaim& /*op*/)         { return {"Reclaim",         Feature::kCore,        kReach}; }
constexpr Rights rights_of(const op::SwapIn& /*op*/)          { return {"SwapIn",          Feature::kCore,        kReach | kInspect | kCaps<CAP_SYS_NICE>}; }
constexpr Rights rights_of(const op::StartWorker& /*op*/)     { return {"StartWorker",     Feature::kCore,        kWork}; }
constexpr Rights rights_of(const op::SetLinks& /*op*/)        { return {"SetLinks",        Feature::kCore,        kWork}; }
constexpr Rights rights_of(const op::StartLocalizer& /*op*/)  { return {"StartLocalizer",  Feature::kCore,        kWork}; }
constexpr Rights rights_of(const op::Unmount& /*op*/)         { return {"Unmount",         Feature::kCore,        kBecome | kMount}; }
constexpr Rights rights_of(const op::Exec& /*op*/)            { return {"Exec",            Feature::kCore,        kReach | kWork | kEnter | kCaps<CAP_SYS_NICE, CAP_SYS_RESOURCE>}; }
constexpr Rights rights_of(const op::DenyDevices& /*op*/)     { return {"DenyDevices",     Feature::kDevices,     kFilterDevices}; }
constexpr Rights rights_of(const op::LaunchDocker& /*op*/)    { return {"LaunchDocker",    Feature::kDocker,      kLaunch}; }
constexpr Rights rights_of(const op::ReleaseDocker& /*op*/)   { return {"ReleaseDocker",   Feature::kDocker,      kEngine | kMount}; }
constexpr Rights rights_of(const op::LoadImage& /*op*/)       { return {"LoadImage",       Feature::kDocker,      kEngine | kWork}; }
constexpr Rights rights_of(const op::Docker& /*op*/)          { return {"Docker",          Feature::kDocker,      kEngine}; }
constexpr Rights rights_of(const op::DockerShell& /*op*/)     { return {"DockerShell",     Feature::kDocker,      kEngine | kBecome}; }
constexpr Rights rights_of(const op::CheckCriu& /*op*/)       { return {"CheckCriu",       Feature::kCheckpoints, 0}; }
constexpr Rights rights_of(const op::Dump& /*op*/)            { return {"Dump",            Feature::kCheckpoints, kReach | kBecome | kInspect | kMount}; }
constexpr Rights rights_of(const op::ReceiveDump& /*op*/)     { return {"ReceiveDump",     Feature::kCheckpoints, 0}; }
constexpr Rights rights_of(const op::Restore& /*op*/)         { return {"Restore",         Feature::kCheckpoints, kLaunch}; }
constexpr Rights rights_of(const op::DiscardImages& /*op*/)   { return {"DiscardImages",   Feature::kCheckpoints, 0}; }
constexpr Rights rights_of(const op::Cargo& /*op*/)           { return {"Cargo",           Feature::kCheckpoints, 0}; }
// clang-format on

// What the helper holds between requests.
class Holdings {
 public:
  // Gives up the rest for good.
  static Result<Holdings> keep_for(const Config& config);

  // Whether root has since enabled the feature, and it needs more than was kept.
  bool fall_short_of(Feature feature) const;
  // For an operation's own process.
  Result<> narrow_to(const Rights& rights) const;

 private:
  Capabilities wanted_ = 0;
  Capabilities held_ = 0;  // a host may withhold some even from root
};

}  // namespace bobbin::helper
