// The runner behind every C++ test tier. Usage: TIER-tests [--soak] [--sample] [--common] [--list]
// [--except=PART_OF_A_NAME]... [PART_OF_A_NAME]...
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <string>
#include <vector>

// Check has a macro named `fail`, which would break every header that came after it.
#include <check.h>
#undef fail

#include "tests/support/test.h"

namespace bobbin::test {
namespace {

constexpr std::string_view kSkipMark = "skipped: ";
constexpr size_t kLongestValue = 3000;
constexpr size_t kLongestMessage = 30000;

struct Test {
  std::string_view name;
  Where where;
  Body body;
};

struct Options {
  std::string tier;
  std::vector<std::string> filters;
  std::vector<std::string> excepted;
  bool common = false;  // only those that run on the host too
  bool soak = false;
  bool list = false;
  bool sample = false;  // of the tests that run on the host too, every twelfth
};

// Not a std::exception, so that the code under test cannot swallow it by accident.
struct Stop {
  std::string message;
};

struct Registry {
  std::vector<Test> tests;
  std::vector<Body> after_each;
  bool has_failed = false;
  std::vector<std::string> notes;
  Body current = nullptr;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

bool variable_is(const char* name, std::string_view wanted) {
  const char* value = std::getenv(name);
  return value != nullptr && value == wanted;
}

void run_current(int /*iteration*/) {
  std::string message;
  mark_point();
  try {
    registry().current();
    return;
  } catch (const Stop& stop) {
    message = stop.message;
  } catch (const std::exception& error) {
    message = std::string("uncaught exception: ") + error.what();
  }
  ck_abort_msg("%s", message.substr(0, kLongestMessage).c_str());
}

bool is_soak(const Test& test) { return test.where == Where::kSoakOnly || test.where == Where::kVmSoakOnly; }

// Only ends a test that hangs, so it is far above what any test takes.
double time_limit_seconds(const Test& test) {
  if (is_soak(test)) return 3600;
  return in_vm() ? 900 : 300;
}

// Runs `body` in a child, whose process group Check then kills. Returns why it did not pass, or nothing.
std::string run_forked(const Test& test, Body body) {
  const TTest entry = {test.name.data(), run_current, __FILE__, __LINE__};
  registry().current = body;
  TCase* test_case = tcase_create(entry.name);
  tcase_add_test(test_case, &entry);
  tcase_set_timeout(test_case, time_limit_seconds(test));
  Suite* suite = suite_create(entry.name);
  suite_add_tcase(suite, test_case);
  SRunner* runner = srunner_create(suite);
  srunner_run(runner, entry.name, entry.name, CK_SILENT);
  TestResult** results = srunner_results(runner);
  std::string problem = tr_rtype(results[0]) == CK_PASS ? "" : tr_msg(results[0]);
  std::free(static_cast<void*>(results));
  srunner_free(runner);
  return problem;
}

std::string run_with_clean_up(const Test& test) {
  std::string problem = run_forked(test, test.body);
  registry().has_failed = !problem.empty() && !problem.starts_with(kSkipMark);
  for (const Body body : registry().after_each) {
    const std::string later = run_forked(test, body);
    if (later.empty()) continue;
    if (problem.starts_with(kSkipMark)) problem.clear();
    problem += (problem.empty() ? "after the test: " : "\nafter the test: ") + later;
  }
  return problem;
}

void print_indented(std::string_view text) {
  std::string indented = "       ";
  for (const char c : text) indented += c == '\n' ? "\n       " : std::string(1, c);
  std::puts(indented.c_str());
}

struct Totals {
  int passed = 0;
  int failed = 0;
  int skipped = 0;

  const char* count(std::string_view problem) {
    if (problem.empty()) {
      ++passed;
      return "ok";
    }
    const bool is_skip = problem.starts_with(kSkipMark);
    ++(is_skip ? skipped : failed);
    return is_skip ? "skip" : "FAIL";
  }
};

void run_and_report(const Test& test, Totals& totals) {
  const auto start = std::chrono::steady_clock::now();
  const std::string problem = run_with_clean_up(test);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%-4s %s (%.2f s)\n", totals.count(problem), test.name.data(), took.count());
  if (!problem.empty()) print_indented(problem);
  (void)std::fflush(stdout);
}

bool is_chosen(const Test& test, const Options& options) {
  if (test.where == (in_vm() ? Where::kHostOnly : Where::kVmOnly)) return false;
  if (is_soak(test) != options.soak || test.where == (in_vm() ? Where::kSoakOnly : Where::kVmSoakOnly))
    return false;
  if (options.common && test.where != Where::kEverywhere) return false;
  const auto names_it = [&](const std::string& part) {
    return test.name.find(part) != std::string_view::npos;
  };
  return std::ranges::none_of(options.excepted, names_it) &&
         (options.filters.empty() || std::ranges::any_of(options.filters, names_it));
}

// Suites by name, whatever the order of linking; within a suite, the order of its file.
std::vector<Test> chosen_tests(const Options& options) {
  std::vector<Test> tests = registry().tests;
  std::erase_if(tests, [&](const Test& test) { return !is_chosen(test, options); });
  const auto suite = [](const Test& test) { return test.name.substr(0, test.name.find('.')); };
  std::stable_sort(tests.begin(), tests.end(),
                   [&](const Test& a, const Test& b) { return suite(a) < suite(b); });
  std::map<std::string_view, int> seen;
  std::erase_if(tests, [&](const Test& test) {
    return options.sample && test.where == Where::kEverywhere && seen[suite(test)]++ % 12 != 0;
  });
  return tests;
}

std::string tier_name(std::string_view program) {
  constexpr std::string_view kSuffix = "-tests";
  if (in_vm()) return "vm";
  program.remove_prefix(program.rfind('/') + 1);
  if (program.ends_with(kSuffix)) program.remove_suffix(kSuffix.size());
  return std::string(program);
}

Options parse_options(const std::vector<std::string_view>& arguments) {
  Options options;
  options.tier = tier_name(arguments.front());
  for (size_t i = 1; i < arguments.size(); ++i) {
    if (arguments[i] == "--soak") {
      options.soak = true;
    } else if (arguments[i] == "--sample") {
      options.sample = true;
    } else if (arguments[i] == "--list") {
      options.list = true;
    } else if (arguments[i] == "--common") {
      options.common = true;
    } else if (arguments[i].starts_with("--except=")) {
      options.excepted.emplace_back(arguments[i].substr(arguments[i].find('=') + 1));
    } else if (!arguments[i].empty()) {
      options.filters.emplace_back(arguments[i]);
    }
  }
  return options;
}

int run_tier(const Options& options) {
  const std::vector<Test> tests = chosen_tests(options);
  if (options.list) {
    for (const Test& test : tests) std::puts(test.name.data());
    return 0;
  }
  check_set_max_msg_size(2 * kLongestMessage);
  Totals totals;
  for (const Test& test : tests) run_and_report(test, totals);
  if (tests.empty()) std::puts("no test has such a name");
  std::printf("%s: %d passed, %d failed, %d skipped\n", options.tier.c_str(), totals.passed, totals.failed,
              totals.skipped);
  return totals.failed > 0 || tests.empty() ? 1 : 0;
}

}  // namespace

bool add_test(const char* name, Where where, Body body) noexcept {
  registry().tests.push_back({name, where, body});
  return true;
}

bool has_failed() { return registry().has_failed; }

bool add_after_each(Body body) noexcept {
  registry().after_each.push_back(body);
  return true;
}

bool in_vm() { return variable_is("BOBBIN_TEST_VM", "1"); }

void fail(const std::string& message, const char* file, int line) {
  std::string text = std::string(file) + ":" + std::to_string(line) + ": " + message;
  for (const std::string& note : registry().notes) text += "\n  with " + note;
  throw Stop{text};
}

void skip(const std::string& reason) {
  throw Stop{std::string(variable_is("CI", "true") ? "missing prerequisite: " : kSkipMark) + reason};
}

Note::Note(std::string text) { registry().notes.push_back(std::move(text)); }
Note::~Note() { registry().notes.pop_back(); }

std::string quote(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const unsigned char c : text.substr(0, kLongestValue)) {
    if (c == '\n') {
      quoted += "\\n";
    } else if (c < ' ' || c > '~') {
      quoted += {'\\', 'x', kDigits[c / 16], kDigits[c % 16]};
    } else {
      quoted += static_cast<char>(c);
    }
  }
  return quoted + (text.size() > kLongestValue ? "\"... (" + std::to_string(text.size()) + " bytes)" : "\"");
}

void expect(const Site& site, bool holds) {
  if (!holds) fail(std::string("expected ") + site.expression, site.file, site.line);
}

void fail_with_values(const Site& site, const std::string& left, const std::string& right) {
  fail(std::string("expected ") + site.expression + "\n  left:  " + left + "\n  right: " + right, site.file,
       site.line);
}

void expect_contains(const Site& site, bool wanted, std::string_view text, std::string_view part) {
  if ((text.find(part) != std::string_view::npos) != wanted) fail_with_values(site, quote(text), quote(part));
}

}  // namespace bobbin::test

int main(int argc, char** argv) {
  return bobbin::test::run_tier(bobbin::test::parse_options({argv, argv + argc}));
}
