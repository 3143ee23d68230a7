// Which requests are sent again when the helper did not live to answer them.
#pragma once

#include "common/operations.h"

namespace bobbin::daemon {

template <class Kind, class... Kinds>
constexpr bool kIsOneOf = (std::is_same_v<Kind, Kinds> || ...);

// The first try may have started a job, or taken part of a stream.
template <class Kind>
constexpr bool kSentOnce =
    kIsOneOf<Kind, op::Launch, op::LaunchService, op::LaunchDocker, op::Restore, op::LoadImage,
             op::DockerShell, op::Dump, op::ReceiveDump, op::Cargo, op::Exec>;

template <class Kind>
constexpr bool kSentAgain =
    kIsOneOf<Kind, op::CheckUser, op::MakeDirectories, op::Signal, op::Freeze, op::Thaw, op::Kill,
             op::Release, op::StartWorker, op::SetAllocation, op::Reclaim, op::SwapIn, op::DenyDevices,
             op::SetLinks, op::StartLocalizer, op::ReleaseDocker, op::Docker, op::CheckCriu,
             op::DiscardImages, op::Unmount>;

inline bool is_repeatable(const Operation& operation) {
  return std::visit(
      []<class Kind>(const Kind& request) {
        static_assert(kSentOnce<Kind> != kSentAgain<Kind>, "put each operation in one of the two lists");
        constexpr bool kLaunches = requires { request.launch; };
        static_assert(kSentOnce<Kind> || !kLaunches, "a job must not be launched twice");
        return kSentAgain<Kind>;
      },
      operation);
}

}  // namespace bobbin::daemon
