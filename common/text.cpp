#include "common/text.h"

#include <algorithm>
#include <bit>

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

// The length of the character at the start, if that is whole UTF-8 of several bytes; otherwise 1.
size_t character_length(std::string_view value) {
  const auto lead = static_cast<unsigned char>(value.front());
  const size_t length = lead < 0xc2 || lead > 0xf4 ? 1 : std::countl_one(lead);
  const std::string_view rest = value.substr(1, length - 1);
  const bool whole =
      rest.size() == length - 1 && std::ranges::all_of(rest, [](char each) { return (each & 0xc0) == 0x80; });
  return whole ? length : 1;
}

// C0, DEL and C1, which may be one byte or UTF-8.
bool is_control(std::string_view character) {
  const auto last = static_cast<unsigned char>(character.back());
  return (character.size() == 1 || character.front() == '\xc2') &&
         (last < 0x20 || (last >= 0x7f && last < 0xa0));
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
  while (!value.empty()) {
    const std::string_view character = value.substr(0, character_length(value));
    value.remove_prefix(character.size());
    if (is_control(character)) {
      for (const unsigned char byte : character) out += {'\\', 'x', kHex[byte >> 4], kHex[byte & 0xf]};
    } else {
      out += character;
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
