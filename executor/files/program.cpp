#include "executor/files/program.h"

#include <unistd.h>

#include <array>

#include "common/fd.h"

namespace bobbin {

std::string find_program(const std::string& name, const std::string& path, const std::string& work_dir) {
  if (contains(name, '/')) return name;
  for (const std::string& directory : split(path, ':')) {
    std::string candidate = text(directory.starts_with('/') ? "" : work_dir + "/", directory, "/", name);
    struct stat status {};
    if (stat(candidate.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(candidate.c_str(), X_OK) == 0)
      return candidate;
  }
  return "";
}

std::optional<std::string> missing_interpreter(const std::string& program) {
  const auto file = open_path(program, O_RDONLY | O_NONBLOCK);
  std::array<char, 256> start{};
  if (!file || read(file->get(), start.data(), start.size() - 1) < 0) return std::nullopt;
  std::string_view line = start.data();
  if (!line.starts_with("#!"))
    return "the file is there, but the dynamic loader that it was built for is not";
  line = line.substr(0, line.find('\n'));
  if (line.ends_with('\r'))
    return "its lines end in CRLF, so its interpreter is not found: convert it with dos2unix";
  line = trim(line.substr(2));
  return text("its interpreter ", quote(line.substr(0, line.find_first_of(" \t"))), " is not on this node");
}

}  // namespace bobbin
