#include "executor/tasks/source.h"

#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

std::string location_of(std::string_view url) { return ok(Source::parse(url)).location; }

TEST(source, a_path_is_taken_as_it_is_and_a_url_as_a_browser_would) {
  EXPECT_EQ(location_of("/a b/c%20d?e"), "/a b/c%20d?e");
  EXPECT_EQ(location_of("/issue#12/notes#1"), "/issue#12/notes#1");
  EXPECT_EQ(location_of("/issue#12/a.zip#archive"), "/issue#12/a.zip");
  for (const char* url : {"file:/a%20b", "file:///a%20b", "FILE://localhost/a b#public"})
    EXPECT_EQ(location_of(url), "/a b");
  EXPECT_EQ(location_of("HTTP://h:80/a b/é?x=1&y#archive"), "http://h:80/a%20b/%c3%a9?x=1&y");
  EXPECT_EQ(location_of("https://[::1]:8443/a@b"), "https://[::1]:8443/a@b");
}

TEST(source, options_come_in_any_order) {
  const Source source =
      ok(Source::parse("webhdfs://nn/a/b%20c.zip#public&sha256=" + std::string(64, 'A') + "&archive"));
  EXPECT(source.archive && source.visibility == Visibility::kPublic && source.scheme == Scheme::kWebHdfs);
  EXPECT_EQ(source.sha256, std::string(64, 'a'));
  EXPECT_EQ(source.file_name(), "b c.zip");
}

TEST(source, its_file_name_is_always_one_plain_name) {
  for (const char* url : {"http://h", "http://h/", "http://h/..", "http://h/a%2f..", "/.download"})
    EXPECT_EQ(ok(Source::parse(url)).file_name(), "content");
}

TEST(source, what_cannot_be_fetched_is_refused) {
  for (const std::string& url :
       Strings{"", "relative", "s3a://bucket/a", "http://", "http://h:port/", "file://host/a", "file:a",
               "http://h/a#x", "/a#archive&x", "/" + std::string(kMaxUrlBytes, 'a')}) {
    const Note note(url.substr(0, 50));
    EXPECT_EQ(error_of(Source::parse(url)).cause, Cause::kInvalid);
  }
}

TEST(source, only_credentials_are_left_out_of_its_identity) {
  auto identity = [](const char* url) { return ok(Source::parse(url)).identity(); };
  EXPECT_EQ(identity("webhdfs://nn/a?delegation=one"), identity("webhdfs://nn/a?delegation=two"));
  EXPECT_EQ(identity("http://me:one@h/a"), identity("http://me:two@h/a"));
  EXPECT_NE(identity("http://me:one@h/a"), identity("http://you:one@h/a"));
  EXPECT_NE(identity("http://h/a?id=1"), identity("http://h/a?id=2"));
  EXPECT_NE(identity("http://h/a"), identity("http://h/a#archive"));
}

TEST(source, no_secret_is_shown_however_the_url_is_written) {
  EXPECT_EQ(without_secrets("webhdfs://nn/a?user.name=me&delegation=SECRET#archive"),
            "webhdfs://nn/a?user.name=me&delegation=***#archive");
  EXPECT_LACKS(error_of(Source::parse("webhdfs://h/a#archive?delegation=SECRET")).message, "SECRET");
  EXPECT_EQ(without_secrets("http://h/a@b#archive"), "http://h/a@b#archive");
  for (const char* url :
       {"http://me:SECRET@h/a", "https://SECRET@h", "http://me:a@SECRET@h/", "http://me:SEC/RET@h/",
        "http://me:SEC#RET@h", "http://me:SEC?RET@h/a", "ftp://me:SECRET@h", "http://h/a?SECRET",
        "http://h?x=1&Delegation=SECRET#typo", "webhdfs:/a?delegation=SECRET"}) {
    const Note note(url);
    const auto parsed = Source::parse(url);
    for (const std::string& shown :
         {without_secrets(url), parsed ? "" : parsed.error().message, scrub(url, url)})
      EXPECT(shown.find("SEC") == std::string::npos && shown.find("RET") == std::string::npos);
  }
}

TEST(source, damaged_urls_never_crash_the_parser) {
  Random random(5);
  for (int round = 0; round < 5000; ++round) {
    const std::string url = random.mutated("http://me:pw@[::1]:80/a%20b?x=1&y#archive&public");
    const auto parsed = Source::parse(url);
    EXPECT(!parsed || !contains(parsed->file_name(), '/'));
    EXPECT_LE(scrub(url, url).size(), url.size());
  }
}

TEST(source, a_name_stays_in_the_work_directory) {
  for (const char* name : {"a", "a b/ü.jar", ".hidden", "a..b", " a / b "}) ok(check_resource_name(name));
  for (const std::string& name :
       Strings{"", ".", "..", "/a", "a/", "a//b", "./a", "a/../b", "a\x1b", std::string(256, 'a')})
    EXPECT_CONTAINS(error_of(check_resource_name(name)).message, "invalid resource name");
}

}  // namespace
}  // namespace bobbin::test
