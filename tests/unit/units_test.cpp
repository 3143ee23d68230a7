#include "executor/json/units.h"

#include <csignal>

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

TEST(units, sizes_are_read_as_people_write_them) {
  for (const char* size :
       {"512M", "512m", "512MB", "512Mi", "512 MiB", " 0.5G ", "524288k", "536870912", "536870912B"}) {
    const Note note(size);
    EXPECT_EQ(ok(parse_size(size)), 512 << 20);
  }
  EXPECT_EQ(ok(parse_size("2T")), uint64_t{2} << 40);
}

TEST(units, a_doubtful_size_is_refused_and_shown) {
  for (const char* size :
       {"", "M", "-1M", "1,5G", "1e3", "0x10", "1.5.1G", "12X", "1GG", "nan", "inf", "9999999P"})
    EXPECT_CONTAINS(error_of(parse_size(size)).message, text("invalid size '", size, "'"));
}

TEST(units, sizes_are_shown_in_the_largest_unit) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1024), "1 KiB");
  EXPECT_EQ(format_size(100 << 20), "100 MiB");
  EXPECT_EQ(format_size(uint64_t{3} << 29), "1.5 GiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16384 PiB");
}

TEST(units, cpus_are_plain_decimals) {
  EXPECT_EQ(ok(parse_cpus("1.5")), 1.5);
  EXPECT_EQ(ok(parse_cpus(".25")), 0.25);
  for (const char* cpus : {"", "1,5", "500m", "-1", "nan", "inf", "50%"})
    EXPECT_CONTAINS(error_of(parse_cpus(cpus)).message, text("'", cpus, "'"));
  EXPECT_EQ(format_cpus(1500), "1.5");
  EXPECT_EQ(format_cpus(10'000), "10");
  EXPECT_EQ(format_cpus(10), "0.01");
}

TEST(units, signals_go_by_name_or_number) {
  for (const char* name : {"TERM", "term", "SIGTERM", "sigterm", "15"})
    EXPECT_EQ(ok(parse_signal(name)), SIGTERM);
  EXPECT_EQ(ok(parse_signal("0")), 0);
  for (const char* name : {"", "SIG", "-9", "999", "TERMINATE"})
    EXPECT_CONTAINS(error_of(parse_signal(name)).message, text("unknown signal '", name, "'"));
}

TEST(units, times_are_utc_to_the_millisecond) {
  EXPECT_EQ(format_time(0), "1970-01-01T00:00:00.000Z");
  EXPECT_EQ(format_time(1'709'210'096'007), "2024-02-29T12:34:56.007Z");
}

}  // namespace
}  // namespace bobbin::test
