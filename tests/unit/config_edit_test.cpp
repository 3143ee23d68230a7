#include "executor/admin/config_edit.h"

#include "common/config.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

std::string edited(const std::string& content) {
  return ok(admin::with_required_keys(content, "svc", "crew"));
}

Strings lines_of(const std::string& content) {
  return split(replaced(replaced(content, "\xef\xbb\xbf", ""), "\r", "\n"), '\n');
}

void expect_every_line_in_order(const std::string& before, const std::string& after) {
  const Strings wanted = lines_of(before);
  size_t found = 0;
  for (const auto& line : lines_of(after)) found += found < wanted.size() && line == wanted[found] ? 1 : 0;
  EXPECT_EQ(found, wanted.size());
}

std::string random_file(Random& random) {
  const Strings lines = {"# a note",         "  ",
                         "[docker]",         "[bobbin]",
                         " [Bobbin] # ours", "banned.users = a, b",
                         "service.user=old", "service.user=",
                         "work.dir=/w",      text(kGroupKey, "=hadoop")};
  const std::string end = Strings{"\n", "\r\n", "\r"}[random.below(3)];
  Strings chosen;
  for (size_t count = random.below(7); count > 0; --count)
    chosen.push_back(lines[random.below(lines.size())]);
  const std::string start = random.below(4) == 0 ? "\xef\xbb\xbf" : "";
  return text(start, join(chosen, end), random.below(2) == 0 ? end : "");
}

TEST(config_edit, keeps_every_line_and_is_safe_to_repeat) {
  Random random(2);
  for (int round = 0; round < 1000; ++round) {
    const std::string before = random_file(random);
    const std::string after = edited(before);
    const Note note(test::quote(before) + " -> " + test::quote(after));
    expect_every_line_in_order(before, after);
    EXPECT_EQ(edited(after), after);
  }
}

TEST(config_edit, sets_the_two_keys_and_changes_no_other) {
  Random random(3);
  for (int round = 0; round < 1000; ++round) {
    const std::string content = random_file(random);
    const Note note(test::quote(content));
    const Config before = ok(Config::parse(content));
    const Config after = ok(Config::parse(edited(content)));
    EXPECT_EQ(after.get(kBobbinSection, "service.user"), "svc");
    EXPECT_EQ(after.get(kTopSection, kGroupKey), before.get(kTopSection, kGroupKey).value_or("crew"));
    for (const auto& entry : before.entries()) {
      if (entry.key != "service.user") EXPECT_EQ(after.get(entry.section, entry.key), entry.value);
    }
  }
}

TEST(config_edit, keeps_a_windows_file_a_windows_file) {
  EXPECT_EQ(edited("\xef\xbb\xbfx=1\r\n"),
            text("\xef\xbb\xbf", kGroupKey, "=crew\r\nx=1\r\n\r\n[bobbin]\r\nservice.user=svc\r\n"));
}

TEST(config_edit, refuses_a_file_that_it_cannot_read) {
  EXPECT_CONTAINS(error_of(admin::with_required_keys("a=1\nstray\n", "svc", "crew")).message, "line 2");
}

TEST(config_edit, the_starter_file_overrides_no_default) {
  EXPECT_EQ(ok(Config::parse(admin::starter_config())).entries().size(), 0);
}

}  // namespace
}  // namespace bobbin::test
