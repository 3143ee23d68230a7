// hdfs:, webhdfs: and swebhdfs: sources, through a NameNode's REST API.
#include "executor/archives/digest.h"
#include "executor/hadoop/site.h"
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

Result<hadoop::NameNodes> name_nodes_of(const task::Fetch& task) {
  const UrlParts url = UrlParts::of(task.source.location);
  // Such a URL can do without.
  const bool names_a_web_server = url.scheme != "hdfs" && !url.host.empty();
  hadoop::Site site;
  for (const std::string& directory : task.route.hadoop_directories) {
    for (const char* name : {"/core-site.xml", "/hdfs-site.xml"}) {
      if (const auto added = site.add_file(directory + name); !added && !names_a_web_server)
        return Failure(added.error());
    }
    if (!site.all().empty()) break;
  }
  return hadoop::find_name_nodes(site, url.scheme, url.host);
}

// Hadoop sends all of these as a 403.
bool is_passing(const std::string& exception) {
  return contains(std::array{"StandbyException", "ObserverRetryOnActiveException", "RetriableException",
                             "SafeModeException"},
                  exception);
}

class WebHdfsSource {
 public:
  WebHdfsSource(const task::Fetch& task, hadoop::NameNodes servers, Draft& draft, Pulse& pulse)
      : task_(task), servers_(std::move(servers)), draft_(draft), http_(task, pulse) {}

  // OPEN has no condition, so the file is looked at before and after.
  Result<task::Fetched> attempt() {
    const FileStatus before = TRY(status());
    if (before.version() == task_.cached.version && task_.cached.is_intact()) return task::Fetched{true};
    if (std::exchange(drafted_, before.version()) != before.version()) TRY(draft_.start(before.length));
    if (draft_.size() < before.length) TRY(read_on());
    if (TRY(status()).version() != drafted_) return transient("the source changed during the download");
    if (draft_.size() != before.length)
      return transient("the server sent ", draft_.size(), " bytes of ", before.length);
    return task::Fetched{false, drafted_};
  }

  const Http& server() const { return http_; }

 private:
  const std::string& server_in_use() const { return servers_.addresses[current_]; }
  bool ended_at_a_data_node() const { return http_.ending().host != server_in_use(); }

  std::string url_for(const std::string& operation) const {
    UrlParts url = UrlParts::of(task_.source.location);
    url.scheme = servers_.tls ? "https" : "http";
    url.host = server_in_use();
    url.path = "/webhdfs/v1" + url.path;
    std::erase_if(url.query, [](const auto& each) { return each.starts_with("op="); });
    const bool identified = negotiate_ || std::ranges::any_of(url.query, [](const auto& each) {
                              return each.starts_with("delegation=") || each.starts_with("user.name=");
                            });
    if (!identified) url.query.push_back("user.name=" + escaped(task_.user));
    url.query.insert(url.query.begin(), "op=" + operation);
    return url.joined();
  }

  // What everyone may use is fetched as no one.
  Result<> ask(const std::string& operation, const Take& take) {
    auto head =
        http_.perform({url_for(operation), {}, [](const Head& /*any*/) { return true; }, take, negotiate_});
    if (head) return {};
    if (http_.ending().status == 401) {
      if (task_.source.visibility == Visibility::kPublic)
        return fail(head.error().message, ": a public resource is fetched with no one's credentials");
      if (!std::exchange(negotiate_, true)) return ask(operation, take);
      return fail(head.error().message, ": it needs a Kerberos ticket of ", task_.user,
                  "'s (run `kinit`), or ?delegation=TOKEN");
    }
    const auto remote = json::parse(http_.error_body()).and_then([](const json::Value& body) {
      return json::to<RemoteException>(body["RemoteException"]);
    });
    if (!remote || remote->exception.empty()) return Failure(head.error());
    head.error().message +=
        text(": ", remote->exception, ": ",
             scrub(remote->message.substr(0, remote->message.find('\n')), task_.source.location));
    // A standby that is shown a token says so inside a SecurityException.
    if (is_passing(remote->exception) || remote->message.find("StandbyException") != std::string::npos ||
        (remote->exception == "IOException" && operation.starts_with("OPEN")))
      head.error().number = EAGAIN;
    return Failure(head.error());
  }

  // Each NameNode is tried at once. Only when all have failed does the caller wait.
  Result<> call(const std::string& operation, const Take& take) {
    const uint64_t had = draft_.size();
    for (size_t tried = 1;; ++tried) {
      auto asked = ask(operation, take);
      if (!failed_with(asked, EAGAIN) || ended_at_a_data_node() || draft_.size() != had) return asked;
      current_ = (current_ + 1) % servers_.addresses.size();
      if (tried == servers_.addresses.size()) return asked;
    }
  }

  // Hadoop's client names a DataNode by its web address, and a NameNode knows it by its host's. Once none is
  // left, all get another chance.
  Result<> read_on() {
    const std::string offset = draft_.size() > 0 ? text("&offset=", draft_.size()) : "";
    const std::string others = excluded_.empty() ? "" : "&excludedatanodes=" + escaped(join(excluded_, ","));
    auto read =
        call(text("OPEN", offset, others), [this](std::string_view bytes) { return draft_.append(bytes); });
    const auto& [status, host, address] = http_.ending();
    if (read || contains(servers_.addresses, host) || contains(excluded_, host)) {
      excluded_.clear();
      return read;
    }
    for (const std::string& name : {host, host.substr(0, host.rfind(':')), address}) {
      if (!name.empty() && !contains(excluded_, name)) excluded_.push_back(name);
    }
    return read;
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
  hadoop::NameNodes servers_;
  size_t current_ = 0;
  bool negotiate_ = false;
  std::vector<std::string> excluded_;
  Draft& draft_;
  Http http_;
  std::string drafted_;  // the version that the draft holds the start of
};

}  // namespace

Result<task::Fetched> download_webhdfs(const task::Fetch& task, Draft& draft, Pulse& pulse) {
  WebHdfsSource source(task, TRY(name_nodes_of(task)), draft, pulse);
  return keep_trying(
      task.bounds.tries, draft, pulse, [&] { return source.attempt(); }, &source.server());
}

}  // namespace bobbin::localizer
