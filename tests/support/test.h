// Self-registering tests over Check. Each test runs in a process of its own.
//
//   TEST(config, ignores_spaces_around_values) { EXPECT_EQ(parse(" a = b ").get("a"), "b"); }
//
// A failed expectation ends the test by an exception, so destructors still clean up.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace bobbin::test {

enum class Where { kEverywhere, kHostOnly, kVmOnly, kSoakOnly, kVmSoakOnly };

using Body = void (*)();

bool add_test(const char* name, Where where, Body body) noexcept;

// `body` runs after every test, however that ended, in a process of its own. Its failure fails the test.
bool add_after_each(Body body) noexcept;
// For such a body: whether the test has failed.
bool has_failed();

// True when BOBBIN_TEST_VM=1.
bool in_vm();

[[noreturn]] void fail(const std::string& message, const char* file = __builtin_FILE(),
                       int line = __builtin_LINE());

// For a missing prerequisite. With CI=true it is a failure.
[[noreturn]] void skip(const std::string& reason);

// Adds a line, such as a seed or the row of a table, to any failure that happens while it lives.
class Note {
 public:
  explicit Note(std::string text);
  Note(const Note&) = delete;
  Note& operator=(const Note&) = delete;
  ~Note();
};

std::string quote(std::string_view text);

// A value as a failure prints it. Give a type of your own a `to_string` in its namespace.
template <typename T>
std::string show(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return quote(value);
  } else if constexpr (requires { std::string(to_string(value)); }) {
    return std::string(to_string(value));
  } else if constexpr (std::is_enum_v<T>) {
    return std::to_string(static_cast<long long>(value));
  } else if constexpr (requires { value.has_value(), *value; }) {
    return value.has_value() ? show(*value) : "no value";
  } else if constexpr (requires { value.first, value.second; }) {
    return show(value.first) + ": " + show(value.second);
  } else if constexpr (requires { value.begin(), value.end(); }) {
    std::string items;
    for (const auto& item : value) items += (items.empty() ? "" : ", ") + show(item);
    return "[" + items + "]";
  } else {
    return "(unprintable)";
  }
}

template <typename T>
constexpr bool kIsNumber = std::is_integral_v<T> && !std::is_same_v<T, bool> && !std::is_same_v<T, char>;

// Integers compare by value whatever their signedness, and C strings by their text.
template <typename A, typename B>
bool equal(const A& a, const B& b) {
  if constexpr (kIsNumber<A> && kIsNumber<B>) {
    return std::cmp_equal(a, b);
  } else if constexpr (std::is_convertible_v<A, const char*> && std::is_convertible_v<B, const char*>) {
    return std::string_view(a) == std::string_view(b);
  } else {
    return a == b;
  }
}

template <typename A, typename B>
bool at_most(const A& a, const B& b) {
  if constexpr (kIsNumber<A> && kIsNumber<B>) {
    return std::cmp_less_equal(a, b);
  } else {
    return a <= b;
  }
}

struct Site {
  const char* expression;
  const char* file;
  int line;
};

void expect(const Site& site, bool holds);
[[noreturn]] void fail_with_values(const Site& site, const std::string& left, const std::string& right);
void expect_contains(const Site& site, bool wanted, std::string_view text, std::string_view part);

template <typename A, typename B>
void expect_equal(const Site& site, bool wanted, const A& a, const B& b) {
  if (test::equal(a, b) != wanted) fail_with_values(site, show(a), show(b));
}

template <typename A, typename B>
void expect_at_most(const Site& site, const A& a, const B& b) {
  if (!at_most(a, b)) fail_with_values(site, show(a), show(b));
}

template <typename A, typename B>
void expect_at_least(const Site& site, const A& a, const B& b) {
  if (!at_most(b, a)) fail_with_values(site, show(a), show(b));
}

}  // namespace bobbin::test

#define BOBBIN_TEST(suite, name, where)                                                                \
  static void test_##suite##_##name();                                                                 \
  [[maybe_unused]] static const bool added_##suite##_##name =                                          \
      ::bobbin::test::add_test(#suite "." #name, ::bobbin::test::Where::where, test_##suite##_##name); \
  static void test_##suite##_##name()

#define TEST(suite, name) BOBBIN_TEST(suite, name, kEverywhere)
// Needs what only the VM may do: swap, CRIU, systemd, global kernel settings.
#define VM_TEST(suite, name) BOBBIN_TEST(suite, name, kVmOnly)
// Needs what the VM's image lacks.
#define HOST_TEST(suite, name) BOBBIN_TEST(suite, name, kHostOnly)
// These run under --soak, and nothing else does.
#define SOAK_TEST(suite, name) BOBBIN_TEST(suite, name, kSoakOnly)
#define VM_SOAK_TEST(suite, name) BOBBIN_TEST(suite, name, kVmSoakOnly)

// The last operand is variadic so that it may hold a braced list.
#define EXPECT(...) ::bobbin::test::expect({#__VA_ARGS__, __FILE__, __LINE__}, static_cast<bool>(__VA_ARGS__))
#define EXPECT_EQ(a, ...) \
  ::bobbin::test::expect_equal({#a " == " #__VA_ARGS__, __FILE__, __LINE__}, true, a, __VA_ARGS__)
#define EXPECT_NE(a, ...) \
  ::bobbin::test::expect_equal({#a " != " #__VA_ARGS__, __FILE__, __LINE__}, false, a, __VA_ARGS__)
#define EXPECT_LE(a, b) ::bobbin::test::expect_at_most({#a " <= " #b, __FILE__, __LINE__}, a, b)
#define EXPECT_GE(a, b) ::bobbin::test::expect_at_least({#a " >= " #b, __FILE__, __LINE__}, a, b)
#define EXPECT_CONTAINS(text, part) \
  ::bobbin::test::expect_contains({#text " contains " #part, __FILE__, __LINE__}, true, text, part)
#define EXPECT_LACKS(text, part) \
  ::bobbin::test::expect_contains({#text " lacks " #part, __FILE__, __LINE__}, false, text, part)
