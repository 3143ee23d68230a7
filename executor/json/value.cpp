#include "executor/json/value.h"

#include <nlohmann/json.hpp>

namespace bobbin::json {
namespace {

using Library = nlohmann::json;

unsigned byte_at(std::string_view bytes, size_t at) {
  return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0;
}

// U+EF80 to U+EFFF, which stand for the bytes 0x80 to 0xFF.
bool starts_with_stand_in(std::string_view bytes) {
  return byte_at(bytes, 0) == 0xee && (byte_at(bytes, 1) & 0xfe) == 0xbe;
}

// The length of the well-formed UTF-8 character that `bytes` starts with, or 0.
size_t character_length(std::string_view bytes) {
  const unsigned first = byte_at(bytes, 0);
  const unsigned second = byte_at(bytes, 1);
  if (first < 0x80) return 1;
  if (first < 0xc2 || first > 0xf4) return 0;
  const bool overlong = (first == 0xe0 && second < 0xa0) || (first == 0xf0 && second < 0x90);
  const bool no_character = (first == 0xed && second > 0x9f) || (first == 0xf4 && second > 0x8f);
  const size_t length = 2 + (first >= 0xe0 ? 1 : 0) + (first >= 0xf0 ? 1 : 0);
  for (size_t at = 1; at < length; ++at) {
    if ((byte_at(bytes, at) & 0xc0) != 0x80) return 0;
  }
  return overlong || no_character ? 0 : length;
}

std::string to_utf8(std::string_view bytes) {
  std::string out;
  out.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = starts_with_stand_in(bytes) ? 0 : character_length(bytes);
    const unsigned byte = byte_at(bytes, 0);
    if (length == 0)
      out += {'\xee', static_cast<char>(0xbc | byte >> 6), static_cast<char>(0x80 | (byte & 0x3f))};
    out.append(bytes.data(), length);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string from_utf8(std::string characters) {
  if (characters.find('\xee') == std::string::npos) return characters;
  std::string out;
  for (std::string_view rest = characters; !rest.empty();) {
    const bool stand_in = starts_with_stand_in(rest);
    out += stand_in ? static_cast<char>((byte_at(rest, 1) & 0x3) << 6 | (byte_at(rest, 2) & 0x3f))
                    : rest.front();
    rest.remove_prefix(stand_in ? 3 : 1);
  }
  return out;
}

// Builds a Value from the library's parsing events, and stops at too great a depth.
class Builder : public nlohmann::json_sax<Library> {
 public:
  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({value}); }
  bool number_integer(int64_t value) override { return add({value}); }
  bool number_unsigned(uint64_t value) override { return add({value}); }
  bool number_float(double value, const std::string& /*spelling*/) override { return add({value}); }
  bool string(std::string& value) override { return add({from_utf8(std::move(value))}); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open({Object{}}); }
  bool start_array(size_t /*size*/) override { return open({Array{}}); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    std::get<Object>(open_.back().held).push_back({from_utf8(std::move(name)), {}});
    return true;
  }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Library::exception& /*error*/) override {
    problem = text("not valid JSON, at byte ", position);
    return false;
  }

  Value top;
  std::string problem = text("JSON nested more than ", kMaxDepth, " deep");

 private:
  bool add(Value value) {
    if (open_.empty()) {
      top = std::move(value);
    } else if (auto* items = std::get_if<Array>(&open_.back().held)) {
      items->push_back(std::move(value));
    } else {
      std::get<Object>(open_.back().held).back().value = std::move(value);
    }
    return true;
  }
  bool open(Value container) {
    open_.push_back(std::move(container));
    return open_.size() <= kMaxDepth;
  }
  bool close() {
    Value finished = std::move(open_.back());
    open_.pop_back();
    return add(std::move(finished));
  }

  std::vector<Value> open_;
};

// The library would first want a tree of its own, and each launch stores its container several times. So it
// is given only the numbers and strings that take some spelling.
class Printer {
 public:
  explicit Printer(int indent) : indent_(indent) {}

  void print(const Value& value) {
    std::visit([this](const auto& held) { print(held); }, value.held);
  }

  std::string out;

 private:
  void print(std::nullptr_t) { out += "null"; }
  void print(bool value) { out += value ? "true" : "false"; }
  void print(int64_t value) { append(out, value); }
  void print(uint64_t value) { append(out, value); }
  void print(double value) { out += Library(value).dump(); }
  void print(const Array& items) { print_all(items, '[', ']'); }
  void print(const Object& members) { print_all(members, '{', '}'); }

  void print(const std::string& value) {
    auto is_plain = [](unsigned char each) {
      return each >= ' ' && each <= '~' && each != '"' && each != '\\';
    };
    if (!std::ranges::all_of(value, is_plain)) return void(out += Library(to_utf8(value)).dump());
    out.append(1, '"').append(value).append(1, '"');
  }

  void print(const Member& member) {
    print(member.key);
    out += indent_ < 0 ? ":" : ": ";
    print(member.value);
  }

  void print_all(const auto& items, char opening, char closing) {
    out += opening;
    ++depth_;
    for (const auto& item : items) {
      if (&item != items.data()) out += ',';
      break_line();
      print(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    out += closing;
  }

  void break_line() {
    if (indent_ >= 0) out.append(1, '\n').append(depth_ * indent_, ' ');
  }

  int indent_;
  size_t depth_ = 0;
};

}  // namespace

const Value& Value::operator[](std::string_view key) const {
  static const Value kNull;
  if (const auto* members = as<Object>()) {
    for (const Member& member : *members) {
      if (member.key == key) return member.value;
    }
  }
  return kNull;
}

Result<Value> parse(std::string_view source) {
  Builder builder;
  if (!Library::sax_parse(source, &builder)) return fail(Cause::kInvalid, builder.problem);
  return std::move(builder.top);
}

std::string print(const Value& value, int indent) {
  Printer printer(indent);
  printer.print(value);
  return std::move(printer.out);
}

Error Reader::error() const {
  return {path_.empty() ? problem_ : text(path_, ": ", problem_), 0, Cause::kInvalid};
}

bool Reader::read(const Value& source, Value& target) {
  target = source;
  return true;
}

bool Reader::read(const Value& source, bool& target) {
  if (const auto* value = source.as<bool>()) target = *value;
  return source.as<bool>() != nullptr || expected("true or false");
}

bool Reader::read(const Value& source, double& target) {
  auto take = [&](const auto* number) {
    if (number != nullptr) target = static_cast<double>(*number);
    return number != nullptr;
  };
  return take(source.as<double>()) || take(source.as<int64_t>()) || take(source.as<uint64_t>()) ||
         expected("a number");
}

bool Reader::read(const Value& source, std::string& target) {
  const auto* value = source.as<std::string>();
  if (value == nullptr || value->find('\0') != std::string::npos)
    return expected("a string with no NUL in it");
  target = *value;
  return true;
}

bool Reader::require(const Value& object, std::string_view field) {
  return !object[field].is_null() || expected("a value") || failed_in(field);
}

bool Reader::has_only(const Value& object, std::string_view names) {
  const auto* members = object.as<Object>();
  if (members == nullptr) return expected("an object");
  if (unknown_ == Unknown::kIgnore) return true;
  const auto known = split(names, ',');
  const auto stray = std::find_if(members->begin(), members->end(),
                                  [&](const Member& each) { return !contains(known, each.key); });
  if (stray == members->end()) return true;
  problem_ = "unknown field";
  return failed_in(printable(stray->key.substr(0, 100)));
}

bool Reader::expected(const std::string& kind) {
  problem_ = "expected " + kind;
  return false;
}

bool Reader::failed_in(std::string_view field) {
  path_ = path_.empty() ? std::string(field) : text(field, ".", path_);
  return false;
}

}  // namespace bobbin::json
