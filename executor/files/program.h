// Finding a job's program, and saying why one that is there cannot be executed.
#pragma once

#include <optional>
#include <string>

namespace bobbin {

// As execvp would, with this PATH. Empty if there is none.
std::string find_program(const std::string& name, const std::string& path, const std::string& work_dir);

// For a program that failed with ENOENT. Nothing if the file itself is missing.
std::optional<std::string> missing_interpreter(const std::string& program);

}  // namespace bobbin
