// nlohmann-json's tree, and conversions between it and any struct that lists its fields. Only value.cpp sees
// inside the tree, because the library is slow to compile.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>
#include <vector>

#include "common/fields.h"
#include "common/result.h"

namespace bobbin::json {

constexpr size_t kMaxDepth = 16;

using Tree = nlohmann::ordered_json;

struct Member;
using Object = std::vector<Member>;

// A tree, or a branch of one. It never changes, and its copies share it.
class Value {
 public:
  Value() = default;
  explicit Value(std::shared_ptr<Tree> tree) : tree_(std::move(tree)) {}
  explicit Value(Object members);

  const Tree& tree() const;
  bool is_null() const;
  // Each is null or empty if this is of another kind, or lacks the key.
  Value operator[](std::string_view key) const;
  std::vector<Value> items() const;
  Object members() const;
  std::optional<std::string> string() const;

 private:
  std::shared_ptr<Tree> tree_;
};

struct Member {
  std::string key;
  Value value;
};

// A byte that is not part of a UTF-8 character travels as the private-use character U+EF00 + byte.
Result<Value> parse(std::string_view source);
std::string print(const Value& value, int indent = -1);

template <class T>
concept Optional = std::derived_from<T, std::optional<typename T::value_type>>;

std::shared_ptr<Tree> new_tree();
void make_object(Tree& tree, size_t members);
void make_array(Tree& tree, size_t items);
Tree& add_member(Tree& object, std::string_view key);
Tree& add_item(Tree& array);
void put(Tree& tree, const Value& source);
void put(Tree& tree, const std::string& source);
void put(Tree& tree, bool source);
void put(Tree& tree, double source);
void put(Tree& tree, int64_t source);
void put(Tree& tree, uint64_t source);

template <class T>
void put(Tree& tree, const T& source) {
  if constexpr (std::integral<T>) {
    put(tree, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{source});
  } else if constexpr (Enum<T>) {
    put(tree, std::string(name_of(source)));
  } else if constexpr (Optional<T>) {
    if (source.has_value()) put(tree, *source);
  } else if constexpr (HasFields<T>) {
    make_object(tree, std::tuple_size_v<decltype(source.fields())>);
    [[maybe_unused]] std::string_view names = T::kFieldNames;
    std::apply([&](const auto&... field) { (put(add_member(tree, next_field_name(names)), field), ...); },
               source.fields());
  } else {
    make_array(tree, source.size());
    for (const auto& item : source) put(add_item(tree), item);
  }
}

template <class T>
Value from(const T& source) {
  std::shared_ptr<Tree> tree = new_tree();
  put(*tree, source);
  return Value(std::move(tree));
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
    using Widest = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    Widest number = 0;
    if (!read_between(source, number, Widest{std::numeric_limits<T>::min()},
                      Widest{std::numeric_limits<T>::max()}))
      return false;
    target = static_cast<T>(number);
    return true;
  }

  template <Enum T>
  bool read(const Value& source, T& target) {
    const auto named = enum_named<T>(source.string().value_or(""));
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
    if (!is_array(source)) return false;
    target.clear();
    for (const Value& item : source.items()) {
      if (!read(item, target.emplace_back())) return false;
    }
    return true;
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
    const Value source = object[name];
    return source.is_null() || read(source, target) || failed_in(name);
  }

  template <class Number>
  bool read_between(const Value& source, Number& target, Number least, Number most);
  bool is_array(const Value& source);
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
