// A struct lists its fields once, and the binary and JSON codecs both work from that list.
// An enum lists its spellings in an overload of names_of().
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>

#define BOBBIN_FIELDS(...)                                      \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }               \
  auto fields() const { return std::tie(__VA_ARGS__); }

namespace bobbin {

template <class T>
concept HasFields = requires(T value) {
  value.fields();
};

// Takes the next name from a list that BOBBIN_FIELDS made.
constexpr std::string_view next_field_name(std::string_view& names) {
  const size_t start = std::min(names.find_first_not_of(", "), names.size());
  const std::string_view name = names.substr(start, names.find(',', start) - start);
  names.remove_prefix(start + name.size());
  return name;
}

template <class T>
concept Enum = std::is_enum_v<T>;

template <Enum T>
constexpr std::string_view name_of(T value) {
  return names_of(T{})[static_cast<size_t>(value)];
}

template <Enum T>
constexpr std::optional<T> enum_named(std::string_view name) {
  constexpr auto kNames = names_of(T{});
  for (size_t index = 0; index < kNames.size(); ++index) {
    if (kNames[index] == name) return static_cast<T>(index);
  }
  return std::nullopt;
}

}  // namespace bobbin
