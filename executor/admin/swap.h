// bobbin setup --swap and --no-swap: a swap file for paused jobs. Each adds what it did to `changes`.
#pragma once

#include "common/config.h"
#include "executor/accounts/accounts.h"

namespace bobbin::admin {

// With zero bytes, a file that is there keeps its size.
Result<> add_swap(const Config& config, const Service& service, uint64_t bytes,
                  std::vector<std::string>& changes);
Result<> remove_swap(const Config& config, std::vector<std::string>& changes);

}  // namespace bobbin::admin
