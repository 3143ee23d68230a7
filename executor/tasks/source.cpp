#include "executor/tasks/source.h"

#include <algorithm>
#include <climits>

#include "common/fd.h"
#include "executor/job/link.h"

namespace bobbin {
namespace {

constexpr std::string_view kHidden = "***";
constexpr std::string_view kHex = "0123456789abcdef";
constexpr size_t kNowhere = std::string_view::npos;

std::string lower(std::string_view value) {
  std::string out(value);
  for (char& each : out) each = each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
  return out;
}

// Removes everything from the first `delimiter` on, and returns what followed it.
std::string_view cut_tail(std::string_view& rest, char delimiter) {
  const size_t at = rest.find(delimiter);
  const std::string_view tail = at == kNowhere ? std::string_view() : rest.substr(at + 1);
  rest = rest.substr(0, at);
  return tail;
}

std::string decoded(std::string_view value) {
  std::string out;
  for (size_t at = 0; at < value.size(); ++at) {
    const std::string digits = value[at] == '%' ? lower(value.substr(at + 1, 2)) : "";
    const bool escape = digits.size() == 2 && digits.find_first_not_of(kHex) == kNowhere && digits != "00";
    out += escape ? static_cast<char>(kHex.find(digits[0]) << 4 | kHex.find(digits[1])) : value[at];
    at += escape ? 2 : 0;
  }
  return out;
}

// People paste spaces and accented letters as a browser shows them.
std::string encoded(std::string_view value) {
  std::string out;
  for (const char each : value) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte > ' ' && byte < 0x7f) {
      out += each;
    } else {
      out += {'%', kHex[byte >> 4], kHex[byte & 0xf]};
    }
  }
  return out;
}

bool is_host(std::string_view host) {
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  return !host.empty() && colon != 0 && (colon == kNowhere || parse_number<uint16_t>(host.substr(colon + 1)));
}

std::string key_of(std::string_view parameter) { return lower(parameter.substr(0, parameter.find('='))); }
bool is_secret(std::string_view parameter) {
  return !contains(std::array{"user.name", "op", "doas"}, key_of(parameter));
}

// A lone word before the @ is usually a token.
std::string_view secret_of(std::string_view word, char delimiter) {
  return word.substr(word.find(delimiter) + 1);
}

std::string hide(std::string_view word, char delimiter) {
  return text(word.substr(0, word.size() - secret_of(word, delimiter).size()), kHidden);
}

Result<> take_option(Source& source, std::string_view option) {
  if (const auto visibility = enum_named<Visibility>(option)) {
    source.visibility = *visibility;
  } else if (option == "archive") {
    source.archive = true;
  } else if (option == "image") {
    source.image = true;
  } else if (option.starts_with("sha256=")) {
    source.sha256 = lower(secret_of(option, '='));
    if (source.sha256.size() != 64 || source.sha256.find_first_not_of(kHex) != kNowhere)
      return fail("sha256 must be 64 hexadecimal digits");
  } else {
    return fail("unknown option ", quote(option.substr(0, option.find('='))),
                ": the options are archive, image, sha256=HEX, public, private and application");
  }
  return {};
}

Result<Source> with_options(std::string_view fragment) {
  Source source;
  int visibilities = 0;
  for (const auto& option : split(fragment, '&')) {
    TRY(take_option(source, option));
    if (enum_named<Visibility>(option) && ++visibilities > 1)
      return fail("give only one of public, private and application");
  }
  if (source.image && source.archive) return fail("an image is loaded as it is: leave out archive");
  return source;
}

// A file's name may hold a #, so only what starts like an option is taken for one.
Result<Source> parse_path(std::string_view path) {
  const size_t mark = path.rfind('#');
  const auto options = split(mark == kNowhere ? "" : path.substr(mark + 1), '&');
  Source trial;
  const bool marked =
      !options.empty() && (take_option(trial, options[0]) || options[0].starts_with("sha256="));
  Source source = TRY(with_options(marked ? path.substr(mark + 1) : ""));
  source.location = marked ? path.substr(0, mark) : path;
  if (!source.location.starts_with('/')) return fail("a path must be absolute");
  return source;
}

Result<Source> parse_file_url(std::string_view url) {
  Source source = TRY(with_options(cut_tail(url, '#')));
  std::string_view path = secret_of(url, ':');
  if (path.starts_with("//")) {
    const std::string_view host = path.substr(2, path.find('/', 2) - 2);
    if (!host.empty() && host != "localhost") return fail("a file: URL names no host: write file:///PATH");
    path.remove_prefix(2 + host.size());
  }
  if (!path.starts_with('/')) return fail("a path must be absolute");
  source.location = decoded(path);
  return source;
}

Result<Source> parse_url(std::string_view url) {
  if (url.empty()) return fail("the URL is missing");
  if (url.size() > kMaxUrlBytes) return fail("it is longer than ", kMaxUrlBytes, " bytes");
  if (!has_scheme(url)) return parse_path(url);
  UrlParts parts = UrlParts::of(url);
  if (parts.scheme == "file") return parse_file_url(url);
  const bool hdfs = parts.scheme == "hdfs" || parts.scheme == "webhdfs" || parts.scheme == "swebhdfs";
  if (!hdfs && parts.scheme != "http" && parts.scheme != "https")
    return fail("Bobbin fetches local paths, and file:, http:, https:, hdfs:, webhdfs: and swebhdfs: URLs");
  const bool names_no_host = hdfs && parts.host.empty() && parts.credentials.empty();
  if ((!is_host(parts.host) && !names_no_host) || parts.credentials.find_first_of("/?#") != kNowhere)
    return fail("it has no valid host and port; in a password, write / ? and # as %2F %3F and %23");
  Source source = TRY(with_options(std::exchange(parts.fragment, {})));
  source.scheme = hdfs ? Scheme::kWebHdfs : Scheme::kHttp;
  source.location = encoded(parts.joined());
  return source;
}

}  // namespace

bool has_scheme(std::string_view url) {
  const size_t colon = url.find_first_of(":/");
  if (colon == kNowhere || url[colon] != ':') return false;
  return url.substr(colon + 1).starts_with('/') || lower(url.substr(0, colon)) == "file";
}

UrlParts UrlParts::of(std::string_view url) {
  UrlParts parts;
  std::string_view rest = cut_tail(url, ':');
  parts.scheme = lower(url);
  rest.remove_prefix(rest.starts_with("//") ? 2 : 0);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  // A password with a stray delimiter in it must still be recognized, so that it is not shown.
  const bool broken = !authority.empty() && !is_host(authority.substr(authority.rfind('@') + 1));
  if (const size_t at = (broken ? rest : authority).rfind('@'); at != kNowhere) {
    parts.credentials = rest.substr(0, at);
    rest.remove_prefix(at + 1);
  }
  parts.fragment = cut_tail(rest, '#');
  parts.query = split(cut_tail(rest, '?'), '&');
  parts.host = rest.substr(0, rest.find('/'));
  parts.path = rest.substr(parts.host.size());
  return parts;
}

std::string UrlParts::joined() const {
  return text(scheme, "://", credentials, credentials.empty() ? "" : "@", host, path,
              query.empty() ? "" : "?", join(query, "&"), fragment.empty() ? "" : "#", fragment);
}

Result<Source> Source::parse(std::string_view url) {
  return blame(Cause::kInvalid, context(parse_url(url), "invalid source ", quote(without_secrets(url))));
}

std::string Source::file_name() const {
  const std::string name =
      split_path(scheme == Scheme::kFile ? location : decoded(UrlParts::of(location).path)).name;
  return name.empty() || name.starts_with('.') || name.size() > NAME_MAX ? "content" : name;
}

std::string Source::identity() const {
  std::string where = location;
  if (scheme != Scheme::kFile) {
    UrlParts parts = UrlParts::of(location);
    parts.credentials = parts.credentials.substr(0, parts.credentials.find(':'));
    if (scheme == Scheme::kWebHdfs)
      std::erase_if(parts.query, [](const auto& each) { return key_of(each) == "delegation"; });
    where = parts.joined();
  }
  return text(archive ? "archive " : "file ", sha256, " ", where);
}

std::string without_secrets(std::string_view url) {
  UrlParts parts = UrlParts::of(url);
  const bool stray_query = contains(parts.fragment, '?');
  if (!has_scheme(url) || parts.scheme == "file" ||
      (parts.credentials.empty() && parts.query.empty() && !stray_query))
    return std::string(url);
  if (stray_query) parts.fragment = hide(parts.fragment, '?');
  if (!parts.credentials.empty()) parts.credentials = hide(parts.credentials, ':');
  for (std::string& parameter : parts.query) {
    if (is_secret(parameter)) parameter = hide(parameter, '=');
  }
  return parts.joined();
}

std::string scrub(std::string message, std::string_view url) {
  constexpr size_t kShortest = 4;  // anything shorter would match by chance
  if (!has_scheme(url)) return message;
  const UrlParts parts = UrlParts::of(url);
  std::vector<std::string_view> secrets = {secret_of(parts.credentials, ':')};
  for (const std::string& parameter : parts.query) {
    if (is_secret(parameter)) secrets.push_back(secret_of(parameter, '='));
  }
  for (const std::string_view secret : secrets) {
    for (const std::string& form : {std::string(secret), decoded(secret)}) {
      for (size_t at = 0; form.size() >= kShortest && (at = message.find(form, at)) != kNowhere;)
        message.replace(at, form.size(), kHidden);
    }
  }
  return message;
}

Result<> check_resource_name(std::string_view name) {
  auto refuse = [&](std::string_view why) {
    return fail(Cause::kInvalid, "invalid resource name ", quote(without_secrets(name)), ": ", why);
  };
  const auto names = path_names(name);
  if (name.size() > kMaxResourceNameBytes) return refuse(text("it is longer than ", kMaxResourceNameBytes));
  if (name.starts_with('/') || contains(names, "..")) return refuse("it leads outside the work directory");
  if (names.empty() || join(names, "/") != name)
    return refuse("write a plain relative path, such as lib/a.jar");
  if (names.back() == kDraftLink) return refuse("Bobbin uses that name while it swaps links");
  if (printable(name) != name) return refuse("it holds a control character");
  if (std::any_of(names.begin(), names.end(), [](const auto& each) { return each.size() > NAME_MAX; }))
    return refuse(text("a part of it is longer than ", NAME_MAX, " bytes"));
  return {};
}

}  // namespace bobbin
