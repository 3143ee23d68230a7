#include "executor/events/log.h"

#include <unistd.h>

#include <cstdio>

#include "common/clock.h"
#include "common/environment.h"
#include "common/fd.h"
#include "common/paths.h"
#include "common/process.h"
#include "executor/json/units.h"

namespace bobbin {
namespace {

constexpr off_t kMaxLogBytes = 8 << 20;  // and as much again in the one before
constexpr size_t kMaxValueBytes = 4096;

const char* name_of(Level level) {
  if (level == Level::kInfo) return "info";
  return level == Level::kError ? "error" : "warning";
}

// systemd names the stream, so that a program whose output was redirected is not misled.
bool is_journal(const struct stat& log) {
  return environment_variable("JOURNAL_STREAM") == text(log.st_dev, ":", log.st_ino);
}

void rotate_if_full(const struct stat& log) {
  if (log.st_size < kMaxLogBytes) return;
  const std::string path = paths::daemon_log();
  struct stat named {};
  if (stat(path.c_str(), &named) < 0 || named.st_dev != log.st_dev || named.st_ino != log.st_ino) return;
  const std::string older = path + ".1";
  if (std::rename(path.c_str(), older.c_str()) < 0) return;
  const auto next = open_path(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (!next) return void(std::rename(older.c_str(), path.c_str()));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(next->get(), stream);
}

// The journal has its own time, and takes the priority from the start of the line.
void write_line(Level level, const std::string& fields) {
  struct stat log {};
  fstat(STDERR_FILENO, &log);
  rotate_if_full(log);
  const std::string start =
      is_journal(log) ? text("<", static_cast<int>(level), ">") : text("time=", format_time(now_ms()), " ");
  (void)write_all(STDERR_FILENO, text(start, "level=", name_of(level), fields, "\n"));
}

}  // namespace

std::string log_field(std::string_view key, std::string_view value) {
  std::string field = text(" ", key, "=\"");
  for (const char each : printable(value.substr(0, kMaxValueBytes))) {
    if (each == '"' || each == '\\') field += '\\';
    field += each;
  }
  return field + "\"";
}

void log_line(std::string_view message, Level level) { write_line(level, log_field("msg", message)); }

void log_about(const ContainerId& id, std::string_view message, Level level, std::string_view fields) {
  write_line(level, text(" container=", id, fields, log_field("msg", message)));
}

}  // namespace bobbin
