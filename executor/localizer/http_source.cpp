// http: and https: sources.
#include "executor/localizer/download.h"
#include "executor/localizer/http.h"

namespace bobbin::localizer {
namespace {

// Empty if a change could go unnoticed.
std::string version_of(const Head& head) {
  if ((head.etag.empty() && head.modified.empty()) || head.just_modified) return "";
  return text(head.etag, "\n", head.modified, "\n", head.length.value_or(0), "\n", head.path);
}

class HttpSource {
 public:
  HttpSource(const task::Fetch& task, Draft& draft, Pulse& pulse)
      : task_(task), draft_(draft), pulse_(pulse), http_(task, pulse) {}

  // Some servers refuse HEAD, so its failure decides nothing. A file that was written this very second is
  // given the rest of that second, or its copy could never be trusted again.
  Result<task::Fetched> run() {
    const auto head = http_.perform({task_.source.location});
    if (head && is_cached(*head)) return task::Fetched{true};
    if (head) announced_ = *head;
    if (head && head->just_modified && task_.is_kept && task_.source.sha256.empty())
      TRY(pulse_.sleep(std::chrono::seconds(1)));
    return keep_trying(
        task_.bounds.tries, draft_, pulse_, [this] { return get(); }, &http_);
  }

 private:
  bool is_cached(const Head& head) const {
    return !cached_.empty() && (head.status == 304 || version_of(head) == cached_);
  }

  std::vector<std::string> conditions() const {
    if (first_ && draft_.size() > 0 && !first_->is_encoded && !version_of(*first_).empty()) {
      const bool strong = first_->etag.starts_with('"') || first_->modified.empty();
      return {text("Range: bytes=", draft_.size(), "-"),
              "If-Range: " + (strong ? first_->etag : first_->modified)};
    }
    if (cached_.empty() || cached_.starts_with('\n')) return {};
    // An ETag means something only for one path, so a source that redirects is compared by its headers.
    if (!cached_.ends_with("\n" + UrlParts::of(task_.source.location).path)) return {};
    return {"If-None-Match: " + cached_.substr(0, cached_.find('\n'))};
  }

  Result<bool> begin(const Head& head) {
    if (head.status == 206) {
      const auto whole = head.range_total || !first_ ? head.range_total : first_->length;
      if (first_ && whole && whole == first_->length.value_or(*whole) && head.range_start == draft_.size() &&
          !head.is_encoded && head.etag == first_->etag && head.modified == first_->modified &&
          head.path == first_->path) {
        first_->length = whole;
        return true;
      }
      first_.reset();
      return transient("the source changed during the download");
    }
    if (is_cached(head)) return false;
    if (head.status != 200 && head.status != 203)
      return fail("the server answered ", head.status, ", with no content");
    first_ = head;
    const bool as_announced =
        !head.is_encoded && head.etag == announced_.etag && head.modified == announced_.modified;
    if (!head.length && as_announced && !version_of(head).empty()) first_->length = announced_.length;
    least_ = head.ends_with_connection && as_announced ? announced_.length.value_or(0) : 0;
    return draft_.start(first_->length).map([] { return true; });
  }

  Result<task::Fetched> get() {
    const Head head = TRY(http_.perform({task_.source.location, conditions(),
                                         [this](const Head& begun) { return begin(begun); },
                                         [this](std::string_view bytes) { return draft_.append(bytes); }}));
    if (head.status != 206 && is_cached(head)) return task::Fetched{true};
    const Head whole = first_.value_or(head);
    if (draft_.size() != whole.length.value_or(std::max(draft_.size(), least_)))
      return transient("the body was cut off after ", draft_.size(), " bytes");
    return task::Fetched{false, version_of(whole)};
  }

  const task::Fetch& task_;
  Draft& draft_;
  Pulse& pulse_;
  Http http_;
  std::string cached_ = task_.cached.is_intact() ? task_.cached.version : "";
  Head announced_;             // by HEAD
  std::optional<Head> first_;  // of the response that the draft starts with
  uint64_t least_ = 0;         // of a body whose end only HEAD can tell
};

}  // namespace

Result<task::Fetched> download_http(const task::Fetch& task, Draft& draft, Pulse& pulse) {
  return HttpSource(task, draft, pulse).run();
}

}  // namespace bobbin::localizer
