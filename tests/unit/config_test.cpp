#include "common/config.h"

#include "common/paths.h"
#include "executor/settings/settings.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

constexpr const char* kClean =
    "# Who may run jobs\n"
    "yarn.nodemanager.linux-container-executor.group=hadoop\n"
    "banned.users=a,b\n"
    "min.user.id=500\n"
    "\n"
    "[docker]\n"
    "module.enabled=true\n"
    "[bobbin]\n"
    "service.user=yarn\n";

// What a reader of the file would get, a line for each key.
Strings meaning(std::string_view content) {
  const Config config = ok(Config::parse(content));
  Strings lines;
  for (const auto& entry : config.entries())
    lines.push_back(
        text(entry.section, ":", entry.key, ":", join(config.list(entry.section, entry.key), "|")));
  return lines;
}

void expect_clean(std::string_view from, std::string_view to) {
  const std::string spelt = replaced(kClean, from, to);
  const Note note(test::quote(spelt));
  EXPECT_NE(spelt, kClean);
  EXPECT_EQ(meaning(spelt), meaning(kClean));
}

Result<Settings> settings_of(const std::string& lines) {
  return Settings::from(ok(Config::parse("[bobbin]\n" + lines)));
}

TEST(config, reads_keys_sections_and_lists) {
  EXPECT_EQ(meaning(kClean),
            Strings{":yarn.nodemanager.linux-container-executor.group:hadoop", ":banned.users:a|b",
                    ":min.user.id:500", "docker:module.enabled:true", "bobbin:service.user:yarn"});
}

TEST(config, ignores_blanks_around_keys_values_items_and_headers) {
  for (const std::string& blank : Strings{" ", "\t", "\xc2\xa0"}) {
    for (const char* mark : {"=", ",", "\n", "[", "]"}) expect_clean(mark, text(blank, mark, blank));
  }
}

TEST(config, accepts_any_line_ending_or_none_at_the_end) {
  expect_clean("\n", "\r\n");
  expect_clean("\n", "\r");
  expect_clean("=yarn\n", "=yarn");
}

TEST(config, ignores_a_byte_order_mark) {
  expect_clean("# Who", "\xef\xbb\xbf# Who");
  expect_clean("# Who may run jobs\n", "\xef\xbb\xbf");
  expect_clean("[bobbin]", "\xef\xbb\xbf[bobbin]");
}

TEST(config, ignores_comments_and_lines_of_spaces) {
  expect_clean("\n", "\n   # min.user.id=0\n");
  expect_clean("\n", " # why = because\n");
  expect_clean("\n", "\n  \t \n");
}

TEST(config, ignores_empty_list_items) { expect_clean("a,b", ",a,,b,"); }

TEST(config, reads_keys_and_sections_in_any_letter_case) {
  expect_clean("banned.users", "BANNED.Users");
  expect_clean("[bobbin]", "[Bobbin]");
}

TEST(config, drops_quotes_around_a_value_or_its_items) {
  for (const char* list : {R"("a,b")", "'a, b'", R"("a", "b")", "a,'b'"}) expect_clean("a,b", list);
  expect_clean("500", R"("500")");
}

TEST(config, keeps_the_case_and_the_inner_quotes_of_a_value) {
  EXPECT_EQ(meaning("a=O'Neil\nb=\"\nc='x"), Strings{":a:O'Neil", ":b:\"", ":c:'x"});
}

TEST(config, follows_hadoop_on_repeated_and_empty_keys) {
  const Config config = ok(Config::parse("a=\na=1\na=2\nb=x=y\n[s]\nc=3\n[t]\nd=0\n[s]\nd=4\n"));
  EXPECT_EQ(config.get("", "a"), "1");
  EXPECT_EQ(config.get("", "b"), "x");
  EXPECT_EQ(config.get("s", "d"), "4");
  EXPECT(!config.get("", "c"));
}

TEST(config, a_feature_is_off_unless_true_or_1) {
  const Config config = ok(Config::parse("a=true\nb=TRUE\nc=1\nd=false\ne=0\n"));
  for (const char* key : {"a", "b", "c"}) EXPECT(config.enabled("", key));
  for (const char* key : {"d", "e", "absent"}) EXPECT(!config.enabled("", key));
}

TEST(config, a_stray_line_is_named_with_its_number) {
  for (const char* end : {"\n", "\r\n", "\r"}) {
    const Error error = error_of(Config::parse(replaced("a=1\n\nbanned.users: bob\n", "\n", end)));
    EXPECT_CONTAINS(error.message, "line 3");
    EXPECT_CONTAINS(error.message, "'banned.users: bob'");
    EXPECT_EQ(error.cause, Cause::kConfiguration);
  }
}

TEST(config, utf_16_is_refused_with_the_remedy) {
  EXPECT_CONTAINS(error_of(Config::parse(std::string("\xff\xfex\0=\0y\0", 8))).message, "save it as UTF-8");
}

TEST(config, a_bad_number_is_named_with_its_file_line_and_value) {
  for (const char* value : {"1,000", "1 000", "1e3", "-1", "0x10", "1000.", "4294967296", "many"}) {
    const Config config = ok(Config::parse(text("# first\nmin.user.id=", value)));
    EXPECT_CONTAINS(error_of(config.number("", "min.user.id", 0)).message,
                    text(paths::config_file(), ": line 2: min.user.id is '", value, "'"));
  }
}

TEST(config, a_missing_key_is_named_with_its_section) {
  EXPECT_CONTAINS(error_of(Config().require("bobbin", "service.user")).message, "service.user in [bobbin]");
}

TEST(config, a_damaged_file_is_read_or_refused_as_configuration) {
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const auto config = Config::parse(random.mutated(kClean));
    if (!config) EXPECT_EQ(config.error().cause, Cause::kConfiguration);
    for (const Config each = config.value_or(Config()); const auto& entry : each.entries())
      EXPECT(!entry.value.empty() && trim(entry.value) == entry.value);
  }
}

TEST(settings, have_defaults_beneath_the_prefix) {
  const Settings settings = ok(settings_of(""));
  EXPECT_EQ(settings.work_dir, text(paths::kStateDirectory, "/work"));
  EXPECT_EQ(settings.log_dir, text(paths::kStateDirectory, "/logs"));
  EXPECT_EQ(settings.cgroup_parent, paths::kDefaultCgroupParent);
  EXPECT_EQ(settings.kill_grace.count(), 5000);
  EXPECT_EQ(settings.pause_timeout.count(), 10'000);
  EXPECT_EQ(settings.yarn_isolation, Isolation::kHadoop);
}

TEST(settings, follow_the_file) {
  const Settings settings = ok(settings_of(
      "work.dir=/data//work/\nlog.dir=/logs\ncgroup.parent=/a.slice/b/\nkill.grace.ms=0\npause.timeout.ms=7\n"
      "yarn.isolation=standard"));
  EXPECT_EQ(settings.work_dir, "/data/work");
  EXPECT_EQ(settings.log_dir, "/logs");
  EXPECT_EQ(settings.cgroup_parent, "a.slice/b");
  EXPECT_EQ(settings.kill_grace.count(), 0);
  EXPECT_EQ(settings.pause_timeout.count(), 7);
  EXPECT_EQ(settings.yarn_isolation, Isolation::kStandard);
}

TEST(settings, a_bad_value_is_named_with_its_line) {
  for (const char* line :
       {"work.dir=work", "work.dir=/", "log.dir=/a/../b", "cgroup.parent=../x", "cgroup.parent=/",
        "kill.grace.ms=5s", "pause.timeout.ms=-1", "yarn.isolation=standard.", "pause.reclaim=no",
        "capacity.memory=64", "capacity.memory=1,5G", "capacity.cpus=0", "queue.max=1k",
        "preemption.policy=maybe"})
    EXPECT_CONTAINS(error_of(settings_of(line)).message, text("line 2: ", replaced(line, "=", " is '"), "'"));
}

TEST(settings, work_logs_and_cache_may_not_share_a_directory) {
  EXPECT_CONTAINS(error_of(settings_of("work.dir=/a\nlog.dir=/a/")).message, "neither inside the other");
  EXPECT_CONTAINS(error_of(settings_of("work.dir=/a\ncache.dir=/a/cache")).message, "work.dir and cache.dir");
}

TEST(settings, the_scheduler_follows_the_file) {
  const Settings settings =
      ok(settings_of("capacity.memory=64 GiB\ncapacity.cpus=1.5\npause.reclaim=False\nqueue.max=3"));
  EXPECT_EQ(settings.policy.capacity.memory, int64_t{64} << 30);
  EXPECT_EQ(settings.policy.capacity.millicpus, 1500);
  EXPECT_EQ(settings.max_queued, 3);
  EXPECT(!settings.reclaim && ok(settings_of("")).reclaim);
}

}  // namespace
}  // namespace bobbin::test
