// Hadoop's forms for traffic control.
#include <unistd.h>

#include "common/paths.h"
#include "executor/client/client.h"
#include "executor/client/configuration.h"
#include "executor/frontend/launch.h"
#include "executor/frontend/traffic_file.h"

namespace bobbin::frontend {

// As `tc -batch` does, it stops at the first failure.
Result<int> perform(const ControlTraffic& form) {
  if (!TRY(client::read_config()).has_traffic_control())
    return refuse(kFeatureDisabled, "feature disabled: traffic control needs feature.tc.enabled=true in ",
                  paths::config_file());
  auto rules = TRY(or_exit(
      kTrafficControlFailed,
      context(read_given_file(form.file, kMaxTrafficFileBytes).and_then(parse_traffic_file), form.file)));
  client::Client daemon;
  for (TrafficRule& rule : rules) {
    rule.statistics = form.statistics;
    const auto said = TRY(or_exit(kTrafficControlFailed,
                                  daemon.call<api::OutputReply>(api::nodemanager_method("Shape"), rule)));
    TRY(write_all(STDOUT_FILENO, said.output));
  }
  unlink(form.file.c_str());
  return kSuccess;
}

}  // namespace bobbin::frontend
