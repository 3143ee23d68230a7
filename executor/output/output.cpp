#include "executor/output/output.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "executor/json/units.h"

namespace bobbin {
namespace {

bool continues_a_character(char byte) { return (byte & 0xc0) == 0x80; }
size_t width(std::string_view cell) {
  return cell.size() - std::count_if(cell.begin(), cell.end(), continues_a_character);
}

std::string shell_word(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n'\"\\$`;&|<>()*?[]{}#~!") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char each : word) quoted += each == '\'' ? "'\\''" : std::string(1, each);
  return quoted + "'";
}

}  // namespace

Result<> print(std::string_view lines) { return context(write_all(STDOUT_FILENO, lines), "standard output"); }

void remark(std::string_view message) {
  (void)write_all(STDERR_FILENO, text("bobbin: ", printable(message), "\n"));
}

int complain(const Error& error) {
  remark(error.message);
  return kStatusBobbinFailed;
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width(printable(row[column])));
  }
  std::string out;
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      out +=
          column + 1 < row.size() ? cell + std::string(widths[column] - width(cell) + 2, ' ') : cell + "\n";
    }
  }
  return out;
}

std::string show_command(const std::vector<std::string>& command, size_t limit) {
  std::string line;
  for (size_t index = 0; index < command.size() && line.size() <= limit; ++index)
    line += text(index > 0 ? " " : "", shell_word(command[index]));
  if (line.size() <= limit) return line;
  while (limit > 0 && continues_a_character(line[limit])) --limit;
  return line.substr(0, limit) + "...";
}

std::string show_age(int64_t since_ms) {
  const int64_t seconds = std::max<int64_t>(0, now_ms() - since_ms) / 1000;
  for (const auto& [unit, name] : {std::pair{24 * 3600, "d"}, {3600, "h"}, {60, "m"}}) {
    if (seconds / unit >= 2) return text(seconds / unit, name);
  }
  return text(seconds, "s");
}

std::string show_allocation(const api::Limits& limits) {
  std::vector<std::string> parts;
  if (limits.memory_bytes) parts.push_back(format_size(*limits.memory_bytes));
  if (limits.cpus) parts.push_back(format_decimal(*limits.cpus) + (*limits.cpus == 1 ? " CPU" : " CPUs"));
  return parts.empty() ? "-" : join(parts, ", ");
}

int exit_code_of(const api::Container& container) {
  return container.exit_status < 0 ? kStatusKilled : container.exit_status;
}

}  // namespace bobbin
