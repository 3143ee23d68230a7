// webhdfs: and swebhdfs: sources, through a NameNode's REST API.
#include "executor/json/value.h"
#include "executor/localizer/download.h"
#include "executor/localizer/http.h"

namespace bobbin::localizer {
namespace {

constexpr size_t kMaxStatusBytes = 64 << 10;

// NOLINTBEGIN(readability-identifier-naming): these are the keys of Hadoop's JSON.
struct FileStatus {
  std::string type;
  uint64_t length = 0;
  int64_t modificationTime = 0;
  int64_t fileId = 0;
  BOBBIN_FIELDS(type, length, modificationTime, fileId)

  std::string version() const { return text(fileId, " ", modificationTime, " ", length); }
};
// NOLINTEND(readability-identifier-naming)

struct RemoteException {
  std::string exception;
  std::string message;
  BOBBIN_FIELDS(exception, message)
};

std::string escaped(std::string_view name) {
  std::string out;
  for (const char each : name) {
    const auto byte = static_cast<unsigned char>(each);
    out += std::isalnum(byte) != 0
               ? std::string(1, each)
               : std::string{'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
  }
  return out;
}

UrlParts rest_url(const task::Fetch& task) {
  UrlParts url = UrlParts::of(task.source.location);
  const bool secure = url.scheme == "swebhdfs";
  url.scheme = secure ? "https" : "http";
  if (url.host.ends_with(']') || !contains(url.host, ':')) url.host += secure ? ":9871" : ":9870";
  url.path = "/webhdfs/v1" + url.path;
  std::erase_if(url.query, [](const auto& each) { return each.starts_with("op="); });
  const bool identified = std::any_of(url.query.begin(), url.query.end(), [](const auto& each) {
    return each.starts_with("delegation=") || each.starts_with("user.name=");
  });
  if (!identified) url.query.push_back("user.name=" + escaped(task.user));
  return url;
}

class WebHdfsSource {
 public:
  WebHdfsSource(const task::Fetch& task, Draft& draft, Pulse& pulse)
      : task_(task), draft_(draft), http_(task.bounds.timeout_ms, pulse) {}

  // OPEN has no condition, so the file is looked at before and after.
  Result<task::Fetched> attempt() {
    const FileStatus before = TRY(status());
    if (before.version() == task_.cached.version && task_.cached.is_intact()) return task::Fetched{true};
    if (std::exchange(drafted_, before.version()) != before.version()) TRY(draft_.start(before.length));
    const std::string offset = draft_.size() > 0 ? text("&offset=", draft_.size()) : "";
    if (draft_.size() < before.length)
      TRY(call("OPEN" + offset, [this](std::string_view bytes) { return draft_.append(bytes); }));
    if (TRY(status()).version() != drafted_) return transient("the source changed during the download");
    if (draft_.size() != before.length)
      return transient("the server sent ", draft_.size(), " bytes of ", before.length);
    return task::Fetched{false, drafted_};
  }

  const Http& server() const { return http_; }

 private:
  Result<> call(const std::string& operation, std::function<Result<>(std::string_view)> take) {
    UrlParts url = rest_url(task_);
    url.query.insert(url.query.begin(), "op=" + operation);
    auto head = http_.perform({url.joined(), {}, [](const Head& /*any*/) { return true; }, std::move(take)});
    if (head) return {};
    const auto remote = json::parse(http_.error_body()).and_then([](const json::Value& body) {
      return json::to<RemoteException>(body["RemoteException"]);
    });
    if (remote && !remote->exception.empty())
      head.error().message +=
          text(": ", remote->exception, ": ",
               scrub(remote->message.substr(0, remote->message.find('\n')), task_.source.location));
    return Failure(head.error());
  }

  Result<FileStatus> status() {
    std::string body;
    TRY(call("GETFILESTATUS", [&](std::string_view bytes) -> Result<> {
      if (body.append(bytes).size() > kMaxStatusBytes) return fail("the answer is not a WebHDFS file status");
      return {};
    }));
    auto found =
        json::parse(body).and_then([](const auto& all) { return json::to<FileStatus>(all["FileStatus"]); });
    if (!found || found->type.empty()) return fail("the answer is not a WebHDFS file status");
    if (found->type != "FILE") return fail("it is a ", printable(found->type), ", not a file");
    return found;
  }

  const task::Fetch& task_;
  Draft& draft_;
  Http http_;
  std::string drafted_;  // the version that the draft holds the start of
};

}  // namespace

Result<task::Fetched> download_webhdfs(const task::Fetch& task, Draft& draft, Pulse& pulse) {
  WebHdfsSource source(task, draft, pulse);
  return keep_trying(
      task.bounds.tries, draft, pulse, [&] { return source.attempt(); }, &source.server());
}

}  // namespace bobbin::localizer
