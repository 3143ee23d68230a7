#include "executor/json/value.h"

#include <nlohmann/json.hpp>

namespace bobbin::json {
namespace {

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
  if (std::ranges::all_of(bytes, [](char each) { return (each & 0x80) == 0; })) return std::string(bytes);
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

// The library's own way looks for the key first, and copies every member when it needs more room.
Tree& append_member(Tree& object, std::string key) {
  Tree::object_t::Container& members = object.get_ref<Tree::object_t&>();
  if (members.size() == members.capacity()) {
    Tree::object_t::Container larger;
    larger.reserve(2 * members.size() + 1);
    for (auto& [name, value] : members) larger.emplace_back(name, std::move(value));
    members = std::move(larger);
  }
  return members.emplace_back(std::move(key), nullptr).second;
}

// Takes the library's parsing events, and stops at too great a depth.
class Builder : public nlohmann::json_sax<Tree> {
 public:
  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*spelling*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return add(Tree::object()); }
  bool start_array(size_t /*size*/) override { return add(Tree::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    next_ = &append_member(*open_.back(), std::move(name));
    return true;
  }
  bool parse_error(size_t position, const std::string& /*token*/, const Tree::exception& /*error*/) override {
    problem = text("not valid JSON, at byte ", position);
    return false;
  }

  std::shared_ptr<Tree> top = new_tree();
  std::string problem = text("JSON nested more than ", kMaxDepth, " deep");

 private:
  bool add(Tree value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &add_item(*open_.back());
    *next_ = std::move(value);
    if (next_->is_structured()) open_.push_back(next_);
    return open_.size() <= kMaxDepth;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Tree* next_ = top.get();
  std::vector<Tree*> open_;
};

}  // namespace

std::shared_ptr<Tree> new_tree() { return std::make_shared<Tree>(); }
void make_object(Tree& tree, size_t members) {
  (tree = Tree::object()).get_ref<Tree::object_t&>().reserve(members);
}
void make_array(Tree& tree, size_t items) { (tree = Tree::array()).get_ref<Tree::array_t&>().reserve(items); }
Tree& add_member(Tree& object, std::string_view key) { return append_member(object, to_utf8(key)); }
Tree& add_item(Tree& array) { return array.emplace_back(); }
void put(Tree& tree, const Value& source) { tree = source.tree(); }
void put(Tree& tree, const std::string& source) { tree = to_utf8(source); }
void put(Tree& tree, bool source) { tree = source; }
void put(Tree& tree, double source) { tree = source; }
void put(Tree& tree, int64_t source) { tree = source; }
void put(Tree& tree, uint64_t source) { tree = source; }

// A branch that no one else holds is not copied.
// NOLINTNEXTLINE(performance-unnecessary-value-param): it takes the branches
Value::Value(Object members) : tree_(new_tree()) {
  make_object(*tree_, members.size());
  for (auto& [key, value] : members) {
    Tree& member = add_member(*tree_, key);
    value.tree_.use_count() == 1 ? member.swap(*value.tree_) : put(member, value);
  }
}

const Tree& Value::tree() const {
  static const Tree kNull;
  return tree_ ? *tree_ : kNull;
}

bool Value::is_null() const { return tree().is_null(); }

Value Value::operator[](std::string_view key) const {
  if (!tree().is_object()) return {};
  const auto found = tree_->find(to_utf8(key));
  return found != tree_->end() ? Value(std::shared_ptr<Tree>(tree_, &*found)) : Value();
}

std::vector<Value> Value::items() const {
  std::vector<Value> found;
  if (!tree().is_array()) return found;
  for (Tree& item : *tree_) found.emplace_back(std::shared_ptr<Tree>(tree_, &item));
  return found;
}

Object Value::members() const {
  Object found;
  if (!tree().is_object()) return found;
  for (auto& [key, value] : tree_->get_ref<Tree::object_t&>())
    found.push_back({from_utf8(key), Value(std::shared_ptr<Tree>(tree_, &value))});
  return found;
}

std::optional<std::string> Value::string() const {
  return tree().is_string() ? std::optional(from_utf8(tree().get<std::string>())) : std::nullopt;
}

Result<Value> parse(std::string_view source) {
  Builder builder;
  if (!Tree::sax_parse(source, &builder)) return fail(Cause::kInvalid, builder.problem);
  return Value(std::move(builder.top));
}

std::string print(const Value& value, int indent) { return value.tree().dump(indent); }

Error Reader::error() const {
  return {path_.empty() ? problem_ : text(path_, ": ", problem_), 0, Cause::kInvalid};
}

bool Reader::read(const Value& source, Value& target) {
  target = source;
  return true;
}

bool Reader::read(const Value& source, bool& target) {
  if (!source.tree().is_boolean()) return expected("true or false");
  target = source.tree().get<bool>();
  return true;
}

bool Reader::read(const Value& source, double& target) {
  if (!source.tree().is_number()) return expected("a number");
  target = source.tree().get<double>();
  return true;
}

bool Reader::read(const Value& source, std::string& target) {
  auto value = source.string();
  if (!value || value->find('\0') != std::string::npos) return expected("a string with no NUL in it");
  target = std::move(*value);
  return true;
}

template <class Number>
bool Reader::read_between(const Value& source, Number& target, Number least, Number most) {
  const Tree& tree = source.tree();
  const auto fits = [&](auto number) {
    return std::cmp_greater_equal(number, least) && std::cmp_less_equal(number, most);
  };
  if (!tree.is_number_integer() ||
      !(tree.is_number_unsigned() ? fits(tree.get<uint64_t>()) : fits(tree.get<int64_t>())))
    return expected(text("an integer from ", least, " to ", most));
  target = tree.get<Number>();
  return true;
}
template bool Reader::read_between(const Value&, int64_t&, int64_t, int64_t);
template bool Reader::read_between(const Value&, uint64_t&, uint64_t, uint64_t);

bool Reader::is_array(const Value& source) { return source.tree().is_array() || expected("an array"); }

bool Reader::require(const Value& object, std::string_view field) {
  return !object[field].is_null() || expected("a value") || failed_in(field);
}

bool Reader::has_only(const Value& object, std::string_view names) {
  if (!object.tree().is_object()) return expected("an object");
  if (unknown_ == Unknown::kIgnore) return true;
  const auto known = split(names, ',');
  for (const auto& [key, value] : object.tree().get_ref<const Tree::object_t&>()) {
    if (contains(known, key)) continue;
    problem_ = "unknown field";
    return failed_in(printable(from_utf8(key).substr(0, 100)));
  }
  return true;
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
