// One HTTP request at a time, through libcurl.
#pragma once

#include <functional>
#include <memory>

#include "executor/localizer/pulse.h"
#include "executor/tasks/localizer.h"

namespace bobbin::localizer {

// What the last response of a chain of redirects says of its body.
struct Head {
  long status = 0;
  std::string etag;
  std::string modified;
  bool just_modified = false;  // within the second that `modified` names, so it may change again unseen
  std::string path;
  std::optional<uint64_t> length;
  std::optional<uint64_t> range_start;
  std::optional<uint64_t> range_total;
  bool ends_with_connection = false;  // so a cut looks like the end
  bool is_encoded = false;            // its lengths and ranges are not those of the file
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  // Both are absent for HEAD. The first is asked whether it wants the body.
  std::function<Result<bool>(const Head&)> begin;
  std::function<Result<>(std::string_view)> take;
  bool negotiate = false;  // with the Kerberos tickets of this process's user
};

// A failure that another try may not meet.
template <class... Parts>
Failure transient(const Parts&... parts) {
  return Failure(Error{text(parts...), EAGAIN});
}

class Http {
 public:
  Http(const task::Fetch& task, Pulse& pulse);

  // A status of 400 or more is a failure.
  Result<Head> perform(const HttpRequest& request);
  // The start of such a response's body.
  const std::string& error_body() const { return error_body_; }
  // How long the last response asked to be left alone.
  std::chrono::seconds asked_rest() const { return asked_rest_; }

  // Where the last request ended, after any redirect.
  struct Ending {
    long status = 0;
    std::string host;     // with its port
    std::string address;  // empty if it was not reached
  };
  const Ending& ending() const { return ending_; }

 private:
  struct Exchange;

  uint32_t timeout_ms_;
  task::Route route_;
  Ending ending_;
  Pulse& pulse_;
  std::unique_ptr<void, void (*)(void*)> curl_;
  std::string error_body_;
  std::chrono::seconds asked_rest_{};
};

}  // namespace bobbin::localizer
