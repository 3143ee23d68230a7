#include "common/text.h"

namespace bobbin {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\f\v";
constexpr size_t kMaxQuoted = 200;

std::string_view take_until(std::string_view& rest, char separator) {
  const size_t end = rest.find(separator);
  const std::string_view item = rest.substr(0, end);
  rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
  return item;
}

// C0 and DEL, or either byte of a C1 control in UTF-8.
bool is_control(std::string_view value, size_t at) {
  auto byte = [&](size_t index) {
    return index < value.size() ? static_cast<unsigned char>(value[index]) : 0;
  };
  auto starts_c1 = [&](size_t index) { return byte(index) == 0xc2 && (byte(index + 1) & 0xe0) == 0x80; };
  return byte(at) < 0x20 || byte(at) == 0x7f || starts_c1(at) || (at > 0 && starts_c1(at - 1));
}

}  // namespace

std::string_view trim(std::string_view value) {
  const size_t first = value.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return value.substr(first, value.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string> split(std::string_view list, char separator) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::string_view item = trim(take_until(list, separator));
    if (!item.empty()) items.emplace_back(item);
  }
  return items;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string out;
  for (const auto& item : items) {
    if (&item != items.data()) out += separator;
    out += item;
  }
  return out;
}

std::string printable(std::string_view value) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out;
  for (size_t at = 0; at < value.size(); ++at) {
    const auto byte = static_cast<unsigned char>(value[at]);
    if (is_control(value, at)) {
      out += {'\\', 'x', kHex[byte >> 4], kHex[byte & 0xf]};
    } else {
      out += value[at];
    }
  }
  return out;
}

std::string quote(std::string_view value) {
  return text("'", printable(value.substr(0, kMaxQuoted)), value.size() > kMaxQuoted ? "...'" : "'");
}

std::optional<std::string_view> keyed_line(std::string_view content, std::string_view key) {
  while (!content.empty()) {
    const std::string_view line = take_until(content, '\n');
    if (line.size() > key.size() && line.starts_with(key) && contains(kBlanks, line[key.size()])) {
      return trim(line.substr(key.size()));
    }
  }
  return std::nullopt;
}

}  // namespace bobbin
