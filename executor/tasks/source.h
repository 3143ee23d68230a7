// Where a resource comes from, and the name that a job knows it by.
#pragma once

#include <string>
#include <vector>

#include "common/result.h"

namespace bobbin {

constexpr size_t kMaxUrlBytes = 16 << 10;
constexpr size_t kMaxResourceNameBytes = 1024;

enum class Visibility : uint8_t { kPrivate, kPublic, kApplication };
constexpr auto names_of(Visibility /*tag*/) { return std::array{"private", "public", "application"}; }

enum class Scheme : uint8_t { kFile, kHttp, kWebHdfs };
constexpr auto names_of(Scheme /*tag*/) { return std::array{"file", "http", "webhdfs"}; }

struct Source {
  Scheme scheme = Scheme::kFile;
  std::string location;  // an absolute path, or a URL with no fragment
  bool archive = false;
  std::string sha256;  // in lower case
  Visibility visibility = Visibility::kPrivate;
  bool image = false;  // for Docker to load
  BOBBIN_FIELDS(scheme, location, archive, sha256, visibility, image)

  static Result<Source> parse(std::string_view url);

  // The last name of its path, which programs that follow a link may look at.
  std::string file_name() const;
  // What decides its content. A password and a delegation token only decide who may have it.
  std::string identity() const;
};

// A URL cut at its delimiters, none of which is kept. Nothing is decoded.
struct UrlParts {
  std::string scheme;
  std::string credentials;
  std::string host;  // with the port
  std::string path;
  std::vector<std::string> query;
  std::string fragment;

  static UrlParts of(std::string_view url);
  std::string joined() const;
};

// False for a path.
bool has_scheme(std::string_view url);

// The URL as it may be shown: without its password, or the values in its query.
std::string without_secrets(std::string_view url);
// Takes the URL's secrets out of a message, which a server may have put there.
std::string scrub(std::string message, std::string_view url);

// A relative path that stays in the work directory.
Result<> check_resource_name(std::string_view name);

}  // namespace bobbin
