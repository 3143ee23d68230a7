#include "tests/system/harness/json.h"

#include <nlohmann/json.hpp>

#include "tests/support/test.h"

namespace bobbin::test {
namespace {

const nlohmann::json& unwrap(const std::shared_ptr<const void>& value) {
  return *static_cast<const nlohmann::json*>(value.get());
}

void require(bool holds, const std::string& wanted, const Json& value) {
  if (!holds) fail("expected " + wanted + " in " + value.dump());
}

}  // namespace

Json Json::parse(const std::string& text) {
  auto value = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text, nullptr, false));
  if (value->is_discarded()) fail("not JSON: " + quote(text));
  return Json(value);
}

std::string Json::literal(const std::string& text) { return nlohmann::json(text).dump(); }

Json Json::operator[](const std::string& key) const {
  require(unwrap(value_).contains(key), "the key " + key, *this);
  return Json({value_, &unwrap(value_).at(key)});
}

bool Json::has(const std::string& key) const {
  return unwrap(value_).contains(key) && !unwrap(value_).at(key).is_null();
}

std::vector<Json> Json::items() const {
  require(unwrap(value_).is_array(), "an array", *this);
  std::vector<Json> items;
  for (const nlohmann::json& item : unwrap(value_)) items.push_back(Json({value_, &item}));
  return items;
}

std::string Json::text() const {
  require(unwrap(value_).is_string(), "a string", *this);
  return unwrap(value_).get<std::string>();
}

long Json::number() const {
  require(unwrap(value_).is_number_integer(), "an integer", *this);
  return unwrap(value_).get<long>();
}

double Json::real() const {
  require(unwrap(value_).is_number(), "a number", *this);
  return unwrap(value_).get<double>();
}

bool Json::flag() const {
  require(unwrap(value_).is_boolean(), "a boolean", *this);
  return unwrap(value_).get<bool>();
}

std::string Json::dump() const { return unwrap(value_).dump(); }

}  // namespace bobbin::test
