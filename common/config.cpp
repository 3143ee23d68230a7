#include "common/config.h"

#include <strings.h>

#include <algorithm>

#include "common/ids.h"
#include "common/paths.h"
#include "common/trusted_path.h"

namespace bobbin {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

void replace_all(std::string& content, std::string_view from, std::string_view to) {
  std::string out;
  size_t done = 0;
  for (size_t at = 0; (at = content.find(from, done)) != std::string::npos; done = at + from.size()) {
    out.append(content, done, at - done).append(to);
  }
  content = out.append(content, done);
}

// Undoes what editors and pasting do to a file.
std::string normalize(std::string_view original) {
  std::string content(original);
  replace_all(content, kByteOrderMark, "");
  replace_all(content, kNoBreakSpace, " ");
  replace_all(content, "\r\n", "\n");
  replace_all(content, "\r", "\n");
  return content;
}

// Every key and section of Hadoop's is in lower case, and `Banned.Users` must not pass for an unknown key.
std::string to_name(std::string_view typed) {
  std::string name(trim(typed));
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return name;
}

// Left in place, the quotes of `banned.users="a,b"` would ban neither.
std::string_view unquote(std::string_view value) {
  const bool opens = value.starts_with('"') || value.starts_with('\'');
  if (!opens || value.find(value.front(), 1) != value.size() - 1) return value;
  return trim(value.substr(1, value.size() - 2));
}

struct SecurityKey {
  std::string_view section;
  std::string_view name;
  bool adds_up = false;                             // each of its lines forbids something, so all count
  std::array<std::string_view, 3> stricter_values;  // than any other, in rising order
};
constexpr auto kSecurityKeys = std::to_array<SecurityKey>({
    {kTopSection, "banned.users", true},
    {kTopSection, "allowed.system.users"},
    {kTopSection, "min.user.id"},
    {kBobbinSection, "isolation.minimum", false, {"standard", "movable", "docker"}},
    {kBobbinSection, "yarn.isolation"},
    {kBobbinSection, "seccomp.deny", true},
    {kBobbinSection, "seccomp.allow"},
    {kBobbinSection, "exec.enabled", false, {"false", "0"}},
    {"docker", "docker.privileged-containers.registries"},
});

size_t strictness(const SecurityKey& key, std::string_view value) {
  const auto* found = std::ranges::find(key.stricter_values, to_name(value));
  return found == key.stricter_values.end() ? 0 : found - key.stricter_values.begin() + 1;
}

// Whether one becomes the other by adding, dropping or changing at most `slips` letters.
bool is_near(std::string_view one, std::string_view other, size_t slips) {
  while (!one.empty() && other.starts_with(one.front())) one.remove_prefix(1), other.remove_prefix(1);
  if (one.empty() || other.empty()) return one.size() + other.size() <= slips;
  return slips > 0 && (is_near(one.substr(1), other, slips - 1) || is_near(one, other.substr(1), slips - 1) ||
                       is_near(one.substr(1), other.substr(1), slips - 1));
}

// A restriction that was meant, and would have no effect.
Result<> check_takes_effect(const Config& config, const Config::Entry& entry) {
  const auto refuse = [&](const auto&... why) {
    return fail(Cause::kConfiguration, "line ", entry.line, ": ", quote(entry.key), why...);
  };
  for (const SecurityKey& key : kSecurityKeys) {
    if (!is_near(entry.key, key.name, 2)) continue;
    if (entry.key != key.name) return refuse(" is no key: did you mean ", key.name, "?");
    if (entry.section != key.section)
      return refuse(" has no effect there: move it ",
                    key.section.empty() ? "above the first section" : text("into [", key.section, "]"));
    if (key.adds_up && contains(entry.value, ';')) return refuse(" takes commas between its names, not ';'");
    if (strictness(key, entry.value) >
        strictness(key, config.get(key.section, key.name).value_or(entry.value)))
      return refuse(" has a laxer value further up: keep one");
  }
  return {};
}

}  // namespace

Result<Config> Config::load() {
  const std::string path = paths::config_file();
  auto file = open_trusted(path, O_RDONLY);
  if (failed_with(file, ENOENT))
    return fail(Cause::kConfiguration, "no configuration at ", path, ": run `bobbin setup` as root");
  if (!file) return fail(Cause::kConfiguration, "configuration ", file.error().message);
  return from_content(TRY(blame(Cause::kConfiguration, context(read_all(*file, kMaxConfigBytes), path))));
}

Result<Config> Config::from_content(std::string content) {
  const std::string path = paths::config_file();
  Config config = TRY(context(parse(content), path));
  for (const Entry& entry : config.entries_) TRY(context(check_takes_effect(config, entry), path));
  config.content_ = std::move(content);
  return config;
}

Result<Config> Config::parse(std::string_view content) {
  if (contains(content, '\0'))
    return fail(Cause::kConfiguration, "holds NUL bytes, as UTF-16 does: save it as UTF-8");
  Config config;
  std::string section;
  const std::string lines = normalize(content) + "\n";
  size_t number = 0;
  for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    TRY(config.add_line(std::string_view(lines).substr(start, end - start), ++number, section));
  }
  return config;
}

Result<> Config::add_line(std::string_view line, size_t number, std::string& section) {
  line = trim(line.substr(0, line.find('#')));
  if (line.empty()) return {};
  if (line.starts_with('[') && line.ends_with(']')) {
    section = to_name(line.substr(1, line.size() - 2));
    return {};
  }
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) {
    return fail(Cause::kConfiguration, "line ", number,
                ": expected KEY=VALUE, [SECTION] or a # comment, not ", quote(line));
  }
  const std::string_view rest = line.substr(equals + 1);
  const std::string_view value = unquote(trim(rest.substr(0, rest.find('='))));
  if (!value.empty())
    entries_.push_back({section, to_name(line.substr(0, equals)), std::string(value), number});
  return {};
}

const Config::Entry* Config::find(std::string_view section, std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (entry.section == section && entry.key == key) return &entry;
  }
  return nullptr;
}

std::optional<std::string> Config::get(std::string_view section, std::string_view key) const {
  const Entry* entry = find(section, key);
  return entry != nullptr ? std::optional(entry->value) : std::nullopt;
}

Result<std::string> Config::require(std::string_view section, std::string_view key) const {
  if (auto value = get(section, key)) return *value;
  return fail(Cause::kConfiguration, paths::config_file(), " lacks ", key,
              section.empty() ? "" : text(" in [", section, "]"), ": run `bobbin setup` as root");
}

std::vector<std::string> Config::list(std::string_view section, std::string_view key) const {
  std::string all = get(section, key).value_or("");
  const auto* rule = std::ranges::find(kSecurityKeys, key, &SecurityKey::name);
  for (const Entry& entry : entries_) {
    if (rule != kSecurityKeys.end() && rule->adds_up && entry.section == section && entry.key == key &&
        &entry != find(section, key))
      all += "," + entry.value;
  }
  auto items = split(all, ',');
  for (std::string& item : items) item = std::string(unquote(item));
  return items;
}

Result<uint32_t> Config::number(std::string_view section, std::string_view key, uint32_t fallback) const {
  const auto value = get(section, key);
  if (!value) return fallback;
  if (const auto parsed = parse_number<uint32_t>(*value)) return *parsed;
  return reject(section, key, "a whole number in plain digits");
}

bool Config::enabled(std::string_view section, std::string_view key) const {
  const std::string value = get(section, key).value_or("");
  return value == "1" || strcasecmp(value.c_str(), "true") == 0;
}

Failure Config::reject(std::string_view section, std::string_view key, std::string_view expected) const {
  const Entry* entry = find(section, key);
  const Entry shown = entry != nullptr ? *entry : Entry{};
  return fail(Cause::kConfiguration, paths::config_file(), ": line ", shown.line, ": ", key, " is ",
              quote(shown.value), ", but must be ", expected);
}

Result<std::string> Config::cgroup_parent() const {
  const auto names = split(get(kBobbinSection, "cgroup.parent").value_or(paths::kDefaultCgroupParent), '/');
  bool valid = !names.empty();
  for (const auto& name : names) valid = valid && ContainerId::parse(name);
  if (!valid) return reject(kBobbinSection, "cgroup.parent", "a path of letters, digits, '_', '.' and '-'");
  return join(names, "/");
}

}  // namespace bobbin
