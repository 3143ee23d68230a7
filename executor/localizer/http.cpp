#include "executor/localizer/http.h"

// What replaces CURLOPT_PROTOCOLS came only in libcurl 7.85.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

#include <ctime>
#include <map>

#include "executor/localizer/inflater.h"
#include "executor/tasks/source.h"

namespace bobbin::localizer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxErrorBody = 8 << 10;
constexpr size_t kMaxValidator = 1024;
constexpr size_t kMaxHeaders = 1000;
constexpr long kBufferBytes = 512 << 10;

bool is_success(long status) { return status < 300 || status == 304; }

Failure refusal(long status) {
  constexpr auto kMeanings = std::to_array<std::pair<long, const char*>>(
      {{401, " Unauthorized"}, {403, " Forbidden"}, {404, " Not Found"}, {503, " Service Unavailable"}});
  std::string message = text("the server answered ", status);
  for (const auto& [known, meaning] : kMeanings) message += known == status ? meaning : "";
  return status >= 500 || status == 408 || status == 429 ? transient(message) : fail(message);
}

std::string lower_case(std::string word) {
  for (char& each : word) each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  return word;
}

// Many servers call a .gz file encoded, and some give a character set here.
bool is_compression(const std::string& header, const std::string& path) {
  const std::string encoding = lower_case(header);
  if (encoding.ends_with("gzip")) return !path.ends_with(".gz") && !path.ends_with(".tgz");
  return encoding == "deflate" || encoding == "br" || encoding == "zstd";
}

bool may_pass(CURLcode code) {
  return contains(
      std::array{CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_CONNECT,
                 CURLE_OPERATION_TIMEDOUT, CURLE_PARTIAL_FILE, CURLE_GOT_NOTHING, CURLE_SEND_ERROR,
                 CURLE_RECV_ERROR, CURLE_SSL_CONNECT_ERROR, CURLE_HTTP2, CURLE_HTTP2_STREAM},
      code);
}

}  // namespace

struct Http::Exchange {
  Http& http;
  const HttpRequest& request;
  CURL* curl = http.curl_.get();
  std::optional<Head> head;
  bool wanted = false;
  Result<> outcome;  // of the callbacks
  Clock::time_point heard = Clock::now();
  std::array<char, CURL_ERROR_SIZE> detail{};
  Inflater inflater;
  std::map<std::string, std::string> headers;  // of the latest response

  template <class T>
  T info(CURLINFO which) const {
    T value{};
    curl_easy_getinfo(curl, which, &value);
    return value;
  }

  std::string header(const std::string& name) const {
    const auto found = headers.find(lower_case(name));
    return found != headers.end() && found->second.size() <= kMaxValidator ? found->second : "";
  }

  Head read_head() const {
    Head read{info<long>(CURLINFO_RESPONSE_CODE), header("ETag"), header("Last-Modified")};
    const time_t said = curl_getdate(header("Date").c_str(), nullptr);
    const time_t age = (said < 0 ? time(nullptr) : said) - curl_getdate(read.modified.c_str(), nullptr);
    read.just_modified = age == 0 || age == -1;  // a server's Date may lag
    const UrlParts url = UrlParts::of(info<char*>(CURLINFO_EFFECTIVE_URL));
    read.path = url.path.substr(0, kMaxValidator);
    // Signed URLs differ each time, and have an ETag. A date alone cannot tell two files apart.
    if (read.etag.empty()) read.path += text(" ", std::hash<std::string>()(url.host + join(url.query, "&")));
    read.length = parse_number<uint64_t>(header("Content-Length"));
    const std::string range = header("Content-Range");  // bytes START-END/TOTAL
    const std::string start = range.substr(0, range.find('-'));
    read.range_start = parse_number<uint64_t>(start.substr(start.find(' ') + 1));
    read.range_total = parse_number<uint64_t>(range.substr(range.find('/') + 1));
    read.ends_with_connection = !read.length && header("Transfer-Encoding").empty() &&
                                info<long>(CURLINFO_HTTP_VERSION) < CURL_HTTP_VERSION_2_0;
    read.is_encoded = is_compression(header("Content-Encoding"), url.path) &&
                      is_compression(header("Content-Encoding"), UrlParts::of(request.url).path);
    if (read.is_encoded) read.length.reset();
    return read;
  }

  Result<> begin_once() {
    if (head) return {};
    head = read_head();
    http.asked_rest_ = std::chrono::seconds(info<curl_off_t>(CURLINFO_RETRY_AFTER));
    if (is_success(head->status) && request.begin) wanted = TRY(request.begin(*head));
    const std::string encoding = header("Content-Encoding");
    if (wanted && head->is_encoded && (encoding == "br" || encoding == "zstd"))
      return fail("the server sends it with Content-Encoding ", encoding,
                  ", unasked: only gzip and deflate are undone");
    return {};
  }

  // False to end the transfer.
  Result<bool> take(std::string_view bytes) {
    heard = Clock::now();
    TRY(begin_once());
    if (!is_success(head->status)) return http.error_body_.append(bytes).size() < kMaxErrorBody;
    if (wanted) TRY(head->is_encoded ? inflater.add(bytes, request.take) : request.take(bytes));
    return wanted;
  }

  Result<> watch() {
    if (Clock::now() - heard < std::chrono::milliseconds(http.timeout_ms_)) return http.pulse_.beat();
    return transient("timed out: the server sent nothing for ", http.timeout_ms_,
                     " ms (localize.timeout.ms)");
  }

  static size_t on_body(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    const auto more = exchange.take({bytes, count});
    if (!more) exchange.outcome = Failure(more.error());
    return more.value_or(false) ? count : count + 1;  // any other number ends the transfer
  }

  static size_t on_header(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& headers = static_cast<Exchange*>(self)->headers;
    const std::string_view line(bytes, count);
    if (line.starts_with("HTTP/")) headers.clear();
    if (const size_t colon = line.find(':'); colon != std::string_view::npos)
      headers.emplace(lower_case(std::string(line.substr(0, colon))), trim(line.substr(colon + 1)));
    return headers.size() <= kMaxHeaders ? count : count + 1;
  }

  static int on_progress(void* self, curl_off_t /*all*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                         curl_off_t /*sent*/) {
    auto& exchange = *static_cast<Exchange*>(self);
    if (exchange.outcome) exchange.outcome = exchange.watch();
    return exchange.outcome ? 0 : 1;
  }

  // A redirect never leaves HTTP, nor drops TLS.
  void configure(curl_slist* asked) {
    const long protocols = CURLPROTO_HTTPS | (request.url.starts_with("https:") ? 0 : CURLPROTO_HTTP);
    curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, protocols);
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS, protocols);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_NOBODY, request.take ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, asked);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "bobbin");
    curl_easy_setopt(curl, CURLOPT_PROXY, http.route_.proxy.c_str());
    curl_easy_setopt(curl, CURLOPT_NOPROXY, http.route_.no_proxy.c_str());
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (request.negotiate) {
      curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_NEGOTIATE);
      curl_easy_setopt(curl, CURLOPT_USERPWD, ":");
    }
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kBufferBytes);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &on_body);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, this);
  }

  Failure explain(CURLcode code) const {
    std::string message = detail[0] != '\0' ? scrub(scrub(detail.data(), request.url), http.route_.proxy)
                                            : curl_easy_strerror(code);
    const auto number = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
    if (code == CURLE_COULDNT_CONNECT && number != 0) message += text(": ", std::strerror(number));
    if (code == CURLE_PARTIAL_FILE) message = "the body was cut off: " + message;
    return may_pass(code) ? transient(message) : fail(message);
  }

  Result<Head> run(curl_slist* asked) {
    configure(asked);
    const CURLcode code = curl_easy_perform(curl);
    const auto string_of = [this](CURLINFO which) {
      return info<char*>(which) != nullptr ? info<char*>(which) : "";
    };
    http.ending_ = {info<long>(CURLINFO_RESPONSE_CODE), UrlParts::of(string_of(CURLINFO_EFFECTIVE_URL)).host,
                    http.route_.proxy.empty() ? string_of(CURLINFO_PRIMARY_IP) : ""};
    TRY(outcome);
    if (code != CURLE_OK && (!head || wanted)) return explain(code);
    TRY(begin_once());
    if (!is_success(head->status)) return refusal(head->status);
    if (wanted && head->is_encoded && !inflater.is_whole())
      return transient("the compressed body was cut off");
    return *head;
  }
};

Http::Http(const task::Fetch& task, Pulse& pulse)
    : timeout_ms_(task.bounds.timeout_ms),
      route_(task.route),
      pulse_(pulse),
      curl_(curl_easy_init(), [](void* curl) { curl_easy_cleanup(curl); }) {}

Result<Head> Http::perform(const HttpRequest& request) {
  if (!curl_) return fail("libcurl cannot start");
  error_body_.clear();
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const auto& each : request.headers) headers.reset(curl_slist_append(headers.release(), each.c_str()));
  asked_rest_ = {};
  Exchange exchange{*this, request};
  auto head = exchange.run(headers.get());
  curl_easy_reset(curl_.get());  // it must not keep pointers into the exchange
  return head;
}

}  // namespace bobbin::localizer
