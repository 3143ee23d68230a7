#include "common/ids.h"

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

TEST(ids, accepts_hadoops_ids_and_peoples) {
  for (const auto& name : Strings{"container_e17_1700000000000_0001_01_000002", "a", "7", "web-1.blue",
                                  std::string(kMaxIdLength, 'x')})
    EXPECT_EQ(ok(ContainerId::parse(name)).str(), name);
}

TEST(ids, refuses_what_could_leave_a_directory_or_pass_for_an_option) {
  for (const auto& name :
       Strings{"", ".", "..", "../x", "a/b", "/a", "-rf", ".hidden", "a b", "a\n", std::string("a\0b", 3),
               "caf\xc3\xa9", std::string(kMaxIdLength + 1, 'x')}) {
    const Note note(test::quote(name));
    EXPECT_EQ(error_of(ContainerId::parse(name)).cause, Cause::kInvalid);
  }
}

TEST(ids, a_refusal_is_short_and_cannot_drive_a_terminal) {
  const std::string message =
      error_of(ContainerId::parse("\x1b[2J\n\xc2\x9b" + std::string(9999, 'x'))).message;
  EXPECT_CONTAINS(message, R"('\x1b[2J\x0a\xc2\x9bxxx)");
  EXPECT_EQ(printable("\x9b\xe2\x9b[ ś⛄\xe9"), "\\x9b\xe2\\x9b[ ś⛄\xe9");
  EXPECT_LE(message.size(), 400);
}

TEST(ids, accepts_the_user_names_of_directory_services) {
  for (const char* name : {"john.doe", "a@corp.example", "host1$", "12345", "CORP\\ann lee", "j\xc3\xbcrgen"})
    ok(check_user_name(name));
}

TEST(ids, refuses_a_user_name_that_is_a_path_or_holds_a_control) {
  for (const auto& name : Strings{"", ".", "..", "a/b", "a\nb", "a\x7f", std::string("a\0b", 3),
                                  std::string(kMaxUserLength + 1, 'x')}) {
    const Note note(test::quote(name));
    EXPECT_EQ(error_of(check_user_name(name)).cause, Cause::kUser);
  }
}

}  // namespace
}  // namespace bobbin::test
