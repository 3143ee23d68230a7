#include "executor/job/status_file.h"

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

std::string summary(std::string_view content) {
  const StatusFile file = StatusFile::parse(content);
  std::string out;
  if (file.launched)
    out +=
        text("launched ", file.launched->pid, " ", file.launched->uid, " ", file.launched->monitor_pid, "\n");
  if (file.started) out += "started\n";
  if (file.failure_status) out += text("failed ", *file.failure_status, " ", file.failure, "\n");
  if (file.exit_status) out += text("exited ", *file.exit_status, " ", file.exit_time_ms, "\n");
  return out;
}

// A monitor may be killed in the middle of a write: "exited 13" must not be taken for "exited 137".
TEST(status_file, every_prefix_means_its_whole_lines_and_no_more) {
  for (const char* lines :
       {"launched 4242 4000000000 4241\nstarted\nexited 137 1700000000123\n",
        "launched 7 1001 6\nfailed 127 run x: No such file\nexited 127 5\n", "failed 125 no room\n"}) {
    const std::string content = text(kStatusFileHeader, lines);
    for (size_t size = 0; size <= content.size(); ++size) {
      const std::string prefix = content.substr(0, size);
      EXPECT_EQ(summary(prefix), replaced(prefix.substr(0, prefix.rfind('\n') + 1), kStatusFileHeader, ""));
    }
  }
}

TEST(status_file, a_failures_text_is_not_taken_for_a_step) {
  const std::string line = "failed 127 exited 0 0 launched 1 0 1 started\n";
  EXPECT_EQ(summary(text(kStatusFileHeader, line)), line);
}

TEST(status_file, lines_from_a_later_release_are_passed_over) {
  EXPECT_EQ(summary(text(kStatusFileHeader, "restored 9\nexited_early 1\nexited 3 4 more\n")),
            "exited 3 4\n");
}

// Read as zero, a damaged status would report success.
TEST(status_file, a_line_that_is_not_understood_counts_as_not_written) {
  for (const char* line : {"exited ?? 5\n", "launched x y z\n", "failed \x01 why\n"})
    EXPECT_EQ(summary(text(kStatusFileHeader, line)), "");
}

}  // namespace
}  // namespace bobbin::test
