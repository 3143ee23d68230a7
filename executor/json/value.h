// A JSON value, and conversions between it and any struct that lists its fields.
// nlohmann-json does the parsing and printing, in value.cpp alone: it is slow to compile, and it refuses
// text that is not UTF-8, which arguments and file names need not be.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "common/fields.h"
#include "common/result.h"

namespace bobbin::json {

constexpr size_t kMaxDepth = 16;

struct Member;
struct Value;
using Array = std::vector<Value>;
using Object = std::vector<Member>;

struct Value {
  std::variant<std::nullptr_t, bool, int64_t, uint64_t, double, std::string, Array, Object> held;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool is_null() const { return held.index() == 0; }
  // Null if this is no object, or lacks the key.
  const Value& operator[](std::string_view key) const;
};

struct Member {
  std::string key;
  Value value;
};

// A byte that is not part of a UTF-8 character travels as the private-use character U+EF00 + byte.
Result<Value> parse(std::string_view source);
std::string print(const Value& value, int indent = -1);

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <class T>
Value from(const T& source) {
  if constexpr (std::is_same_v<T, Value>) {
    return source;
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double> ||
                       std::is_same_v<T, std::string>) {
    return {source};
  } else if constexpr (std::integral<T>) {
    return {std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{source}};
  } else if constexpr (Enum<T>) {
    return {std::string(name_of(source))};
  } else if constexpr (kIsOptional<T>) {
    return source ? from(*source) : Value{};
  } else if constexpr (HasFields<T>) {
    Object members;
    [[maybe_unused]] std::string_view names = T::kFieldNames;
    std::apply(
        [&](const auto&... field) {
          (members.push_back({std::string(next_field_name(names)), from(field)}), ...);
        },
        source.fields());
    return {std::move(members)};
  } else {
    Array items;
    for (const auto& item : source) items.push_back(from(item));
    return {std::move(items)};
  }
}

// A request with a misspelt field is refused. A reply or a stored record may have fields that came later.
enum class Unknown : uint8_t { kRefuse, kIgnore };

// Reads values into fields. One that is absent or null keeps its default.
class Reader {
 public:
  explicit Reader(Unknown unknown) : unknown_(unknown) {}
  Error error() const;
  // The field that could not be read, such as "spec.limits.cpus".
  const std::string& path() const { return path_; }

  bool require(const Value& object, std::string_view field);

  bool read(const Value& source, Value& target);
  bool read(const Value& source, bool& target);
  bool read(const Value& source, double& target);
  bool read(const Value& source, std::string& target);

  template <std::integral T>
  bool read(const Value& source, T& target) {
    auto take = [&](const auto* number) {
      if (number == nullptr || !std::in_range<T>(*number)) return false;
      target = static_cast<T>(*number);
      return true;
    };
    return take(source.as<int64_t>()) || take(source.as<uint64_t>()) ||
           expected(text("an integer from ", std::numeric_limits<T>::min(), " to ",
                         std::numeric_limits<T>::max()));
  }

  template <Enum T>
  bool read(const Value& source, T& target) {
    const auto* name = source.as<std::string>();
    const auto named = name != nullptr ? enum_named<T>(*name) : std::nullopt;
    constexpr auto kNames = names_of(T{});
    if (!named) return expected("one of " + join({kNames.begin(), kNames.end()}, ", "));
    target = *named;
    return true;
  }

  template <class T>
  bool read(const Value& source, std::optional<T>& target) {
    return read(source, target.emplace());
  }

  template <class T>
  bool read(const Value& source, std::vector<T>& target) {
    const auto* items = source.as<Array>();
    if (items == nullptr) return expected("an array");
    target.clear();
    return std::all_of(items->begin(), items->end(),
                       [&](const Value& item) { return read(item, target.emplace_back()); });
  }

  template <HasFields T>
  bool read(const Value& source, T& target) {
    [[maybe_unused]] std::string_view names = T::kFieldNames;
    return has_only(source, names) &&
           std::apply(
               [&](auto&... field) { return (read_field(source, next_field_name(names), field) && ...); },
               target.fields());
  }

 private:
  template <class T>
  bool read_field(const Value& object, std::string_view name, T& target) {
    const Value& source = object[name];
    return source.is_null() || read(source, target) || failed_in(name);
  }

  bool has_only(const Value& object, std::string_view names);
  bool expected(const std::string& kind);
  bool failed_in(std::string_view field);

  Unknown unknown_;
  std::string path_;
  std::string problem_;
};

template <class T>
Result<T> to(const Value& source, Unknown unknown = Unknown::kIgnore) {
  T target{};
  Reader reader(unknown);
  if (!source.is_null() && !reader.read(source, target)) return Failure(reader.error());
  return target;
}

template <class T>
Result<T> parse_as(std::string_view source) {
  return to<T>(TRY(parse(source)));
}

}  // namespace bobbin::json
