// The least isolation that root lets a container have.
#pragma once

#include "common/config.h"
#include "common/core_operations.h"

namespace bobbin {

constexpr std::string_view kLeastIsolationKey = "isolation.minimum";

inline Result<Isolation> least_isolation(const Config& config) {
  const auto least = enum_named<Isolation>(config.get(kBobbinSection, kLeastIsolationKey).value_or("hadoop"));
  if (least) return *least;
  return config.reject(kBobbinSection, kLeastIsolationKey, "one of hadoop, standard, movable, docker");
}

}  // namespace bobbin
