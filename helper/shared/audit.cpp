#include "helper/shared/audit.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <ctime>

#include "common/config.h"
#include "helper/shared/audit_files.h"

namespace bobbin::helper::audit {
namespace {

constexpr size_t kMaxValueBytes = 1024;
constexpr uint32_t kDefaultMaxKb = 256 << 10;
constexpr uint32_t kLeastMaxKb = 256;  // so that a file has room for the longest line

struct Trail {
  AuditFiles files;
  sockaddr_un syslog{};
  Position position;
  std::string operation;
  Subject subject;
  pid_t working = 0;     // the process that owes the request a result
  bool granted = false;  // "ok" has been written
};

Trail& trail() {
  static Trail only;
  return only;
}

// With no '=' in any value, not even grep can take a user's text for a field.
std::string field(std::string_view key, std::string_view value) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out = text(" ", key, "=\"");
  for (const char each : value.substr(0, kMaxValueBytes)) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte < ' ' || byte > '~' || contains(std::string_view("\"=\\"), each)) {
      out += {'\\', 'x', kHex[byte >> 4], kHex[byte & 0xf]};
    } else {
      out += each;
    }
  }
  return out + (value.size() > kMaxValueBytes ? "\\...\"" : "\"");
}

std::string time_now() {
  timespec now{};
  tm parts{};
  std::array<char, 32> seconds{};
  clock_gettime(CLOCK_REALTIME, &now);
  (void)strftime(seconds.data(), seconds.size(), "%FT%T.", gmtime_r(&now.tv_sec, &parts));
  return text(seconds.data(), text(1'000'000 + now.tv_nsec / 1000).substr(1), "Z");
}

void send_to_syslog(const sockaddr_un& address, const std::string& line) {
  if (address.sun_path[0] == '\0') return;
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const std::string message = text("<", LOG_AUTHPRIV | LOG_INFO, ">bobbin-helper: ", line);
  (void)sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL,
               reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

void write_line(std::string_view result) {
  const Subject& subject = trail().subject;
  const std::string time = time_now();
  const std::string line =
      text("v=1 time=", time, trail().position.origin, " request=", trail().position.request,
           " op=", trail().operation, field("user", subject.user), field("object", subject.object),
           field("detail", subject.detail), " result=", result);
  trail().files.append(line, time);
  send_to_syslog(trail().syslog, line);
}

std::string result_of(const Error& error) {
  const bool refused = error.cause == Cause::kDenied || error.cause == Cause::kNoSuchContainer ||
                       (error.cause != Cause::kOther && error.number == 0);
  return text(refused ? "refused" : "failed", " cause=", name_of(error.cause), field("error", error.message));
}

Result<> configure(const Config& config) {
  const uint32_t max_kb = TRY(config.number(kBobbinSection, "audit.max.kb", kDefaultMaxKb));
  if (max_kb < kLeastMaxKb)
    return config.reject(kBobbinSection, "audit.max.kb", text("at least ", kLeastMaxKb));
  trail().files.keep_at_most(uint64_t{max_kb} << 10);
  const std::string path = config.get(kBobbinSection, "audit.syslog").value_or("");
  sockaddr_un& address = trail().syslog;
  if (!path.empty() && (path[0] != '/' || path.size() >= sizeof address.sun_path))
    return config.reject(kBobbinSection, "audit.syslog", "the absolute path of a socket, such as /dev/log");
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, path.size());
  return {};
}

}  // namespace

Result<> start(uid_t caller, Result<> outcome) {
  trail().position.origin = text(" helper=", getpid(), " caller=", caller);
  trail().operation = "Start";
  trail().subject = {"", "", text("parent ", getppid())};
  for (const Result<>& step : {Config::load().and_then(configure), trail().files.open()}) {
    if (outcome) outcome = step;
  }
  conclude(outcome);
  return outcome;
}

Position position() { return trail().position; }

Result<> take_over(const Position& from) {
  begin();
  trail().position = from;
  return Config::load().and_then(configure);
}

void begin() {
  (void)trail().files.open();
  ++trail().position.request;
  trail().operation = "Request";
  trail().subject = {};
}

void name(const char* operation) { trail().operation = operation; }
void describe(Subject subject) { trail().subject = std::move(subject); }

void attempt() {
  trail().working = getpid();
  write_line("asked");
}

void leave_root() {
  if (trail().working != getpid()) return;
  conclude({});
  trail().granted = true;
}

void conclude(const Result<>& outcome) {
  trail().working = 0;
  if (geteuid() != 0 || (outcome && trail().granted)) return;
  write_line(outcome ? "ok" : result_of(outcome.error()));
}

}  // namespace bobbin::helper::audit
