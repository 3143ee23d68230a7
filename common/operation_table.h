// Everything that root does for the daemon. An auditor starts here.
//
// An operation is one row. Its type has its fields, and says why a hostile daemon gains nothing by it. Its
// function is perform() for that type.
#pragma once

#include <linux/capability.h>

#include <array>
#include <cstdint>
#include <tuple>

namespace bobbin {

// The program that performs an operation. The core is the setuid helper itself.
enum class Module : uint8_t {
  kCore,
  kExec,
  kSwap,
  kMovable,
  kService,
  kFuse,
  kDevices,
  kDocker,
  kCheckpoint,
  kRunc,
  kTraffic
};
constexpr auto names_of(Module /*tag*/) {
  return std::array{"core",    "exec",   "swap",       "movable", "service", "fuse",
                    "devices", "docker", "checkpoint", "runc",    "traffic"};
}

enum class Manner : uint8_t {
  kInline,  // It cannot block, so it runs in the helper itself, in order. Each of the others gets a child.
  kRepeatable,  // The daemon sends it again if the helper dies first, as it does all but kOnce.
  kCleanUp,     // It only ends what its module began, so it is served after the module has been disabled.
  kOnce,        // A first try may have started a job, or taken part of a stream.
};

// A child that finds this many others still root is refused.
constexpr int kMaxRootChildren = 1024;

using Capabilities = uint64_t;

struct Rights {
  const char* name;
  Module module;
  Manner manner;
  Capabilities capabilities;
};

namespace op {

template <int... kNumbers>
constexpr Capabilities kCaps = (Capabilities{0} | ... | (Capabilities{1} << kNumbers));

constexpr auto kReach = kCaps<CAP_DAC_OVERRIDE>;  // the service account's cgroups, and jobs' files in /proc
constexpr auto kBecome = kCaps<CAP_SETUID, CAP_SETGID>;
constexpr auto kGive = kReach | kBecome | kCaps<CAP_CHOWN, CAP_FOWNER, CAP_FSETID>;
constexpr auto kWork = kBecome | kCaps<CAP_SETPCAP>;  // which empties the bounding set
constexpr auto kMount = kCaps<CAP_SYS_ADMIN>;
constexpr auto kFilter = kCaps<CAP_NET_ADMIN>;
constexpr auto kInspect = kCaps<CAP_SYS_PTRACE>;
constexpr auto kEnter = kInspect | kMount | kCaps<CAP_SYS_CHROOT>;  // another process's mount namespace
constexpr auto kInherit = kCaps<CAP_SYS_NICE, CAP_SYS_RESOURCE>;
constexpr auto kLaunch = kGive | kWork | kEnter | kInherit;
constexpr auto kEngine = kReach | kCaps<CAP_SETPCAP>;

template <class Kind>
struct Row : Rights {};

using enum Module;
using enum Manner;

// A request names its row by number, so a new one goes last.
// clang-format off
constexpr std::tuple kTable{
    Row<struct CheckUser>        {{"CheckUser",       kCore,       kRepeatable, 0}},
    Row<struct MakeDirectories>  {{"MakeDirectories", kCore,       kRepeatable, kGive}},
    Row<struct Launch>           {{"Launch",          kCore,       kOnce,       kLaunch}},
    Row<struct Signal>           {{"Signal",          kCore,       kRepeatable, kReach | kBecome}},
    Row<struct Freeze>           {{"Freeze",          kCore,       kInline,     kReach}},
    Row<struct Thaw>             {{"Thaw",            kCore,       kInline,     kReach}},
    Row<struct Kill>             {{"Kill",            kCore,       kInline,     kReach}},
    Row<struct Release>          {{"Release",         kCore,       kInline,     kReach}},
    Row<struct StartWorker>      {{"StartWorker",     kCore,       kRepeatable, kWork}},
    Row<struct SetAllocation>    {{"SetAllocation",   kCore,       kRepeatable, kReach | kInspect | kCaps<CAP_SYS_RESOURCE>}},
    Row<struct Reclaim>          {{"Reclaim",         kSwap,       kRepeatable, kReach}},
    Row<struct DenyDevices>      {{"DenyDevices",     kDevices,    kRepeatable, kReach | kMount | kFilter}},
    Row<struct SetLinks>         {{"SetLinks",        kCore,       kRepeatable, kWork}},
    Row<struct StartLocalizer>   {{"StartLocalizer",  kCore,       kRepeatable, kWork}},
    Row<struct LaunchDocker>     {{"LaunchDocker",    kDocker,     kOnce,       kLaunch}},
    Row<struct ReleaseDocker>    {{"ReleaseDocker",   kDocker,     kCleanUp,    kEngine | kMount}},
    Row<struct LoadImage>        {{"LoadImage",       kDocker,     kOnce,       kEngine | kWork}},
    Row<struct Docker>           {{"Docker",          kDocker,     kRepeatable, kEngine | kMount}},
    Row<struct DockerShell>      {{"DockerShell",     kDocker,     kOnce,       kEngine | kBecome}},
    Row<struct CheckCriu>        {{"CheckCriu",       kCheckpoint, kRepeatable, 0}},
    Row<struct Dump>             {{"Dump",            kCheckpoint, kOnce,       kReach | kBecome | kInspect | kMount | kFilter}},
    Row<struct ReceiveDump>      {{"ReceiveDump",     kCheckpoint, kOnce,       0}},
    Row<struct Restore>          {{"Restore",         kCheckpoint, kOnce,       kLaunch | kFilter | kCaps<CAP_MKNOD>}},
    Row<struct DiscardImages>    {{"DiscardImages",   kCheckpoint, kCleanUp,    kFilter}},
    Row<struct Cargo>            {{"Cargo",           kCheckpoint, kOnce,       0}},
    Row<struct LaunchService>    {{"LaunchService",   kService,    kOnce,       kLaunch}},
    Row<struct Exec>             {{"Exec",            kExec,       kOnce,       kReach | kWork | kEnter | kInherit}},
    Row<struct SwapIn>           {{"SwapIn",          kSwap,       kRepeatable, kReach | kInspect | kCaps<CAP_SYS_NICE>}},
    Row<struct Unmount>          {{"Unmount",         kFuse,       kRepeatable, kBecome | kMount}},
    Row<struct SignalDocker>     {{"SignalDocker",    kDocker,     kCleanUp,    kEngine | kCaps<CAP_KILL>}},
    Row<struct LaunchMovable>    {{"LaunchMovable",   kMovable,    kOnce,       kLaunch | kCaps<CAP_MKNOD>}},
    Row<struct SilenceSockets>   {{"SilenceSockets",  kCheckpoint, kRepeatable, kReach | kInspect}},
    Row<struct LaunchRunc>       {{"LaunchRunc",      kRunc,       kOnce,       kLaunch | kCaps<CAP_MKNOD>}},
    Row<struct Shape>            {{"Shape",           kTraffic,    kRepeatable, kFilter | kCaps<CAP_SETPCAP>}},
};
// clang-format on

constexpr auto kRights = std::apply([](const auto&... row) { return std::array{Rights(row)...}; }, kTable);

}  // namespace op
}  // namespace bobbin
