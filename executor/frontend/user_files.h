// Work in a user's files. A worker does it as that user, and reports straight to this process.
#pragma once

#include "executor/api/nodemanager.h"
#include "executor/json/value.h"

namespace bobbin::frontend {

// Returns what the worker wrote. Work that was cut short is done again.
Result<std::string> call_worker(std::string_view method, const json::Value& parameters);

template <class Task>
Result<std::string> work_as(const std::string& user, std::string_view method, const Task& task) {
  return call_worker(method, json::from(api::WorkParameters<Task>{user, task}));
}

}  // namespace bobbin::frontend
