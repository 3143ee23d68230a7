#include "executor/frontend/exit_codes.h"

namespace bobbin::frontend {
namespace {

// Every Hadoop takes the node out for the first two, and Hadoop 2 for the rest as well. Those are still
// given when they are true: when the job did not start because of that very step.
bool must_mask(int status, bool started) {
  if (status == kBadPermissions || status == kBadConfiguration) return true;
  return started && status >= kScriptCopy && status <= kTmpDirectory;
}

}  // namespace

Ending ending_of(const api::Container& container) {
  const int status = container.exit_status;
  const bool started = container.started_at.has_value();
  const std::string& said = container.diagnostics;
  if (status < 0 || status > kFailed) return {kStatusKilled, said};
  if (!started && (status == kStatusCannotExecute || status == kStatusNotFound))
    return {kCannotExecute, said};
  if (!must_mask(status, started)) return {status, said};
  return {kMaskedStatus,
          text(container.id, " exited with status ", status, ", which is reported as ", int{kMaskedStatus},
               " so that the NodeManager does not mark the node unhealthy", said.empty() ? "" : "; ", said)};
}

}  // namespace bobbin::frontend
