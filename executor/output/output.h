// What `bobbin` prints. Whatever came from a user or from the daemon is made printable first.
#pragma once

#include "executor/api/types.h"
#include "executor/json/value.h"

namespace bobbin {

Result<> print(std::string_view lines);

template <class T>
Result<> print_json(const T& value) {
  return print(json::print(json::from(value), 2) + "\n");
}

// Both write one line to standard error. complain() returns the exit status for Bobbin's own failures.
void remark(std::string_view message);
int complain(const Error& error);

// Columns that line up. The last is not padded.
std::string table(const std::vector<std::vector<std::string>>& rows);

// A command as a shell would take it, cut to about `limit` bytes.
std::string show_command(const std::vector<std::string>& command, size_t limit);

// The time since then, in its largest unit: "45s", "12m", "3h" or "2d".
std::string show_age(int64_t since_ms);
// "2 GiB, 1 CPU"
std::string show_allocation(const api::Limits& limits);

// What a process can exit with for this container. Hadoop's own statuses are negative, and mean that it was
// killed.
int exit_code_of(const api::Container& container);

}  // namespace bobbin
