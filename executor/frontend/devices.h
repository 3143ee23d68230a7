// The GPU, FPGA and devices modules, which keep a container from the devices that it was not given.
#pragma once

#include "common/config.h"
#include "executor/frontend/forms.h"

namespace bobbin::frontend {

// What the call and the module's section of the configuration deny between them.
Result<std::vector<Device>> devices_to_deny(const Config& config, const IsolateDevices& form);

}  // namespace bobbin::frontend
