// The binary encoding between Bobbin's own processes. Apart from its own files, it is all that root parses.
// Integers are in the machine's order. Strings and lists start with a 32-bit count, which is checked
// against the bytes that are left before anything is allocated.
#pragma once

#include <cstring>
#include <optional>
#include <variant>
#include <vector>

#include "common/fields.h"
#include "common/ids.h"

namespace bobbin::wire {

// Where a struct's fields are tagged, each has its name and length in front, so that fields can be added.
enum class Fields : uint8_t { kInOrder, kTagged };

class Writer {
 public:
  explicit Writer(Fields fields = Fields::kInOrder) : fields_(fields) {}

  void put(std::integral auto value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void put(Enum auto value) { put(static_cast<uint8_t>(value)); }
  void put(const ContainerId& id) { put(id.str()); }
  template <HasFields T>
  void put(const T& value) {
    [[maybe_unused]] std::string_view names = T::kFieldNames;
    std::apply([&](const auto&... field) { (put_field(names, field), ...); }, value.fields());
    if (fields_ == Fields::kTagged) put(std::string());
  }
  void put(const std::string& value) {
    put(static_cast<uint32_t>(value.size()));
    bytes_ += value;
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(static_cast<uint32_t>(items.size()));
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class... Ts>
  void put(const std::variant<Ts...>& value) {
    put(static_cast<uint8_t>(value.index()));
    std::visit([this](const auto& held) { put(held); }, value);
  }

  std::string take() { return std::move(bytes_); }

 private:
  void put_field(std::string_view& names, const auto& field) {
    if (fields_ == Fields::kInOrder) return put(field);
    Writer inner(fields_);
    inner.put(field);
    put(std::string(next_field_name(names)));
    put(inner.take());
  }

  Fields fields_;
  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes, Fields fields = Fields::kInOrder) : rest_(bytes), fields_(fields) {}
  bool at_end() const { return rest_.empty(); }

  template <std::integral T>
  bool get(T& value) {
    if (rest_.size() < sizeof value) return false;
    std::memcpy(&value, rest_.data(), sizeof value);
    rest_.remove_prefix(sizeof value);
    return true;
  }
  bool get(bool& value) { return get_choice(value, 2); }
  template <Enum T>
  bool get(T& value) {
    return get_choice(value, names_of(T{}).size());
  }
  // No string holds a NUL, so the kernel sees the same name as the check that came before it.
  bool get(std::string& value) {
    uint32_t size = 0;
    if (!get_count(size)) return false;
    value = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return value.find('\0') == std::string::npos;
  }
  bool get(ContainerId& id) {
    std::string name;
    if (!get(name)) return false;
    const auto parsed = ContainerId::parse(name);
    if (parsed) id = *parsed;
    return parsed.has_value();
  }
  bool get(HasFields auto& value) {
    if (fields_ == Fields::kTagged) return get_tagged(value);
    return std::apply([this](auto&... field) { return (get(field) && ...); }, value.fields());
  }
  template <class T>
  bool get(std::vector<T>& items) {
    uint32_t count = 0;
    if (!get_count(count)) return false;
    for (items.clear(); count > 0; --count) {
      if (!get(items.emplace_back())) return false;
    }
    return true;
  }
  template <class T>
  bool get(std::optional<T>& value) {
    bool present = false;
    return get(present) && (!present || get(value.emplace()));
  }
  template <class... Ts>
  bool get(std::variant<Ts...>& value) {
    uint8_t wanted = 0;
    uint8_t index = 0;
    return get(wanted) && ((index++ == wanted && get(value.template emplace<Ts>())) || ...);
  }

 private:
  bool get_count(uint32_t& count) { return get(count) && count <= rest_.size(); }

  // A field that is absent keeps its default, and one that is unknown is passed over. An empty name ends
  // them.
  template <HasFields T>
  bool get_tagged(T& value) {
    for (std::string name; get(name);) {
      if (name.empty()) return true;
      uint32_t size = 0;
      if (!get_count(size)) return false;
      Reader inner(rest_.substr(0, size), fields_);
      rest_.remove_prefix(size);
      std::string_view names = T::kFieldNames;
      auto take = [&](auto& field) {
        return next_field_name(names) != name || (inner.get(field) && inner.at_end());
      };
      if (!std::apply([&](auto&... field) { return (take(field) && ...); }, value.fields())) return false;
    }
    return false;
  }

  template <class T>
  bool get_choice(T& value, size_t choices) {
    uint8_t index = 0;
    if (!get(index) || index >= choices) return false;
    value = static_cast<T>(index);
    return true;
  }

  std::string_view rest_;
  Fields fields_;
};

// A message or a stored record starts with its type's kVersion.
template <class T>
std::string encode(const T& value, Fields fields = Fields::kInOrder) {
  Writer writer(fields);
  writer.put(uint32_t{T::kVersion});
  writer.put(value);
  return writer.take();
}

template <class T>
Result<T> decode_fields(std::string_view bytes, Fields fields) {
  Reader reader(bytes, fields);
  uint32_t version = T::kVersion;
  T value{};
  const bool has_version = reader.get(version);
  if (version != T::kVersion) {
    return fail(Cause::kInvalid, "format version ", version, " where ", T::kVersion,
                " is expected; after an upgrade, run `bobbin daemon stop`");
  }
  if (!has_version || !reader.get(value) || !reader.at_end())
    return fail(Cause::kInvalid, "malformed or truncated message");
  return value;
}

template <class T>
Result<T> decode(std::string_view bytes) {
  return decode_fields<T>(bytes, Fields::kInOrder);
}

}  // namespace bobbin::wire
