// A read-only JSON value that keeps the parser's header out of every test. A wrong key or type fails the
// test.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace bobbin::test {

class Json {
 public:
  static Json parse(const std::string& text);
  // `text` as a JSON string, with its quotes.
  static std::string literal(const std::string& text);

  Json operator[](const std::string& key) const;
  // False for a null, too.
  [[nodiscard]] bool has(const std::string& key) const;
  [[nodiscard]] std::vector<Json> items() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] long number() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::string dump() const;

 private:
  explicit Json(std::shared_ptr<const void> value) : value_(std::move(value)) {}

  std::shared_ptr<const void> value_;
};

}  // namespace bobbin::test
