// One function for each operation of common/operations.h.
#pragma once

#include "common/operations.h"
#include "helper/context.h"

namespace bobbin::helper {

// A request in progress.
struct Call {
  uint64_t id = 0;
  Fd reply;
  std::vector<Fd> descriptors;  // the operation's own
  std::string output;           // goes with the answer

  // The first answer counts. An operation that ends in exec answers before it does. True if it was sent.
  bool answer(const Result<uint64_t>& result);
};

// These run in the helper itself.
Result<> perform(const Context& helper, const op::Freeze& request, Call& call);
Result<> perform(const Context& helper, const op::Thaw& request, Call& call);
Result<> perform(const Context& helper, const op::Kill& request, Call& call);
Result<> perform(const Context& helper, const op::Release& request, Call& call);

// Each of these runs in a child of its own.
Result<> perform(const Context& helper, const op::CheckUser& request, Call& call);
Result<> perform(const Context& helper, const op::MakeDirectories& request, Call& call);
Result<> perform(const Context& helper, const op::Launch& request, Call& call);
Result<> perform(const Context& helper, const op::LaunchService& request, Call& call);
Result<> perform(const Context& helper, const op::Exec& request, Call& call);
Result<> perform(const Context& helper, const op::Signal& request, Call& call);
Result<> perform(const Context& helper, const op::SetAllocation& request, Call& call);
Result<> perform(const Context& helper, const op::Reclaim& request, Call& call);
Result<> perform(const Context& helper, const op::SwapIn& request, Call& call);
Result<> perform(const Context& helper, const op::StartWorker& request, Call& call);
Result<> perform(const Context& helper, const op::Unmount& request, Call& call);
Result<> perform(const Context& helper, const op::DenyDevices& request, Call& call);
Result<> perform(const Context& helper, const op::SetLinks& request, Call& call);
Result<> perform(const Context& helper, const op::StartLocalizer& request, Call& call);
Result<> perform(const Context& helper, const op::LaunchDocker& request, Call& call);
Result<> perform(const Context& helper, const op::ReleaseDocker& request, Call& call);
Result<> perform(const Context& helper, const op::LoadImage& request, Call& call);
Result<> perform(const Context& helper, const op::Docker& request, Call& call);
Result<> perform(const Context& helper, const op::DockerShell& request, Call& call);
Result<> perform(const Context& helper, const op::CheckCriu& request, Call& call);
Result<> perform(const Context& helper, const op::Dump& request, Call& call);
Result<> perform(const Context& helper, const op::ReceiveDump& request, Call& call);
Result<> perform(const Context& helper, const op::Restore& request, Call& call);
Result<> perform(const Context& helper, const op::DiscardImages& request, Call& call);
Result<> perform(const Context& helper, const op::Cargo& request, Call& call);

// The steps from root to the account, for a worker or a localizer.
Result<> become_worker(const Context& helper, const Account& account, const Call& call);

}  // namespace bobbin::helper
