#include <set>

#include "executor/api/states.h"
#include "executor/daemon/settings.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

bool starts_with_a_state(const std::string& line) {
  return line.starts_with("| `") && enum_named<State>(split(line, '`').at(1)) && split(line, '|').size() == 3;
}

TEST(docs, the_architecture_page_shows_the_state_table) {
  std::multiset<std::string> shown;
  for (const auto& line : split(read_file("docs/architecture.md"), '\n')) {
    if (starts_with_a_state(line)) shown.insert(line);
  }
  std::multiset<std::string> rows;
  for (const Transition& row : kTransitions)
    rows.insert(text("| `", name_of(row.from), "` | ", name_of(row.trigger), " | `", name_of(row.to), "` |"));
  EXPECT_EQ(shown, rows);
}

TEST(docs, the_configuration_page_has_every_key) {
  const std::string page = read_file("docs/configuration.md");
  for (const auto key : daemon::kBobbinKeys) EXPECT_CONTAINS(page, text("`", key, "`"));
}

}  // namespace
}  // namespace bobbin::test
