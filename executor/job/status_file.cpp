#include "executor/job/status_file.h"

namespace bobbin {
namespace {

template <class T>
T word(std::string_view line, size_t index) {
  const auto words = split(line, ' ');
  return index < words.size() ? parse_number<T>(words[index]).value_or(0) : 0;
}

// Read as zero, a damaged status would mean success.
std::optional<std::string_view> numbered_line(std::string_view content, std::string_view key) {
  const auto line = keyed_line(content, key);
  return line && parse_number<int32_t>(line->substr(0, line->find(' '))) ? line : std::nullopt;
}

}  // namespace

StatusFile StatusFile::parse(std::string_view content) {
  content = content.substr(0, content.rfind('\n') + 1);
  StatusFile file;
  if (const auto line = numbered_line(content, "launched")) {
    file.launched = Launched{word<int32_t>(*line, 0), word<uint32_t>(*line, 1), word<int32_t>(*line, 2)};
  }
  file.cgroups = split(keyed_line(content, "cgroups").value_or(""), ' ');
  file.started = content.find("\nstarted\n") != std::string_view::npos;
  file.left_processes = content.find("\nleft\n") != std::string_view::npos;
  if (const auto line = numbered_line(content, "failed")) {
    file.failure_status = word<int32_t>(*line, 0);
    file.failure = line->substr(line->find(' ') + 1);
  }
  if (const auto line = numbered_line(content, "exited")) {
    file.exit_status = word<int32_t>(*line, 0);
    file.exit_time_ms = word<int64_t>(*line, 1);
  }
  return file;
}

}  // namespace bobbin
