// What the cache shares, keeps, and lets go of.
#include <ctime>

#include "tests/system/harness/resources.h"

namespace bobbin::test {
namespace {

std::string http_date(time_t when) {
  std::string date(64, '\0');
  tm parts{};
  date.resize(strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&when, &parts)));
  return date;
}

std::string cached_path(const std::string& id, const std::string& name) {
  return read_link(in_work_dir(id, name));
}

TEST(cache, a_hundred_containers_cause_one_download) {
  WebServer web;
  const std::string url = web.put("/x", pattern(100'000));
  std::vector<Process> clients;
  for (int index = 0; index < (in_vm() ? 10 : 100); ++index)
    clients.emplace_back(job({"wc", "-c", "x"}, {"--resource", "x=" + url}));
  for (Process& client : clients) EXPECT_EQ(expect_ok(client.finish()), "100000 x\n");
  EXPECT_EQ(web.gets("/x"), 1);
}

TEST(cache, each_visibility_shares_as_far_as_it_says) {
  WebServer web;
  const auto downloads = [&](const std::string& visibility) {
    const std::string url = web.put("/" + visibility, "x") + "#" + visibility;
    for (const char* run : {"alice one", "alice one", "alice two", "bob one"}) {
      const Words words = split(run, ' ');
      const std::string id =
          Json::parse(expect_ok(cli({"run", "-d", "--json", "--user", words[0], "--application", words[1],
                                     "--resource", "x=" + url, "--", "cat", "x"})))["id"]
              .text();
      EXPECT_EQ(exit_status_of(id), 0);
    }
    return web.gets("/" + visibility);
  };
  EXPECT_EQ(downloads("public"), 1);
  EXPECT_EQ(downloads("private"), 2);
  EXPECT_EQ(downloads("application"), 3);
  expect_ok(cli(Words{"rm"} + listed_ids()));
  EVENTUALLY_EQ(cached_urls(), Words{web.url("/private"), web.url("/private"), web.url("/public")});
}

TEST(cache, a_changed_file_is_never_served_stale_and_running_jobs_keep_theirs) {
  start_with("job", {"x=" + source_file("x", "v0")});
  for (const char* visibility : {"#private", "#public"}) {
    for (const char* version : {"v1", "v2", "v3"}) {
      expect_ok(run({{"touch", "-d", "2020-01-01", source_file("x", version)}}));
      EXPECT_EQ(expect_ok(read_resource(scratch("x") + visibility)), version);
    }
  }
  EXPECT_EQ(read_file(in_work_dir("job", "x")), "v0");
  EVENTUALLY_EQ(cache_directories().size(), 3);
  const ChangedMode locked(scratch("x"), "root", 0600);
  expect_exit(read_resource(scratch("x")), 155);
}

TEST(cache, a_changed_page_is_never_served_stale_whatever_the_server_offers) {
  WebServer web;
  for (const std::string version : {"v1", "v2"}) {
    web.put("/etag", version);
    web.handle("/nothing", [=](const Exchange& asked) { asked.answer(200, version); });
    web.handle("/no-head", [=](const Exchange& asked) {
      asked.method == "HEAD" ? asked.answer(405, "") : asked.serve(version, version);
    });
    web.handle("/seconds", [=, modified = http_date(time(nullptr))](const Exchange& asked) {
      asked.answer(200, version, "Last-Modified: " + modified + "\r\n");
    });
    web.handle("/latest",
               [=](const Exchange& asked) { asked.answer(302, "", "Location: /get?" + version + "\r\n"); });
    web.handle("/get", [=](const Exchange& asked) {
      asked.answer(200, version, "Last-Modified: " + http_date(1000) + "\r\n");
    });
    for (const char* path :
         {"/seconds", "/seconds", "/latest", "/etag", "/etag", "/nothing", "/no-head", "/no-head"})
      EXPECT_EQ(expect_ok(read_resource(web.url(path))), version);
  }
  EXPECT_EQ(web.gets("/etag"), 2);
  EXPECT_EQ(web.gets("/seconds"), 2);
  web.handle("/etag", nullptr);
  expect_exit(read_resource(web.url("/etag")), 155);
}

TEST(cache, a_source_with_a_digest_needs_no_server_once_it_is_cached) {
  std::string url;
  {
    WebServer web;
    url = web.put("/x", "x") + "#sha256=" + sha256("x");
    expect_ok(read_resource(url));
  }
  stop_daemon();
  EXPECT_EQ(expect_ok(read_resource(url)), "x");
}

TEST(cache, an_entry_that_someone_deleted_is_fetched_again) {
  WebServer web;
  for (const std::string& url : {web.put("/x", "x"), source_file("x", "x")}) {
    expect_ok(read_resource(url));
    expect_ok(run({Words{"rm", "-rf"} + cache_directories()}));
    EXPECT_EQ(expect_ok(read_resource(url)), "x");
  }
}

TEST(cache, evicts_the_least_recently_used_and_spares_what_is_in_use_or_kept) {
  configure_bobbin("cache.size=450k");
  for (const char* name : {"former", "linked", "a", "b", "c"}) source_file(name, pattern(100 << 10));
  start_with("job", {"x=" + scratch("former")});
  expect_ok(localize("job", {"x=" + scratch("linked")}));
  expect_ok(cli({"upgrade", "job"}));
  for (const char* name : {"a", "b", "a", "c"}) expect_ok(read_resource(scratch(name)));
  EVENTUALLY_EQ(cached_urls(), Words{scratch("a"), scratch("c"), scratch("former"), scratch("linked")});
  stop_daemon();
  EXPECT_CONTAINS(expect_ok(cli({"cache", "prune"})), "removed 2 entries, 200 KiB");
  EXPECT_EQ(cached_urls(), Words{scratch("former"), scratch("linked")});
  expect_ok(cli({"commit", "job"}));
  expect_ok(cli({"cache", "prune"}));
  EXPECT_EQ(cache_directories().size(), 1);
  EXPECT_CONTAINS(expect_ok(cli({"cache", "ls"})), "in use");
}

TEST(cache, no_user_can_read_see_or_poison_anothers_entries) {
  start_with("job", {"mine=" + source_file("mine", "m"), "ours=" + source_file("ours", "o") + "#public"});
  const std::string ours = cached_path("job", "ours");
  for (const char* user : {"bob", kServiceUser})
    EXPECT_NE(run({{"cat", cached_path("job", "mine")}, user}).status, 0);
  EXPECT_EQ(expect_ok(run({{"cat", ours}, "bob"})), "o");
  for (const char* user : {"alice", "bob", kServiceUser}) {
    for (const std::string& attempt :
         {"echo x >> " + ours, "chmod u+w " + ours, "rm -f " + ours, "ls " + state_path("cache/public"),
          "mkdir " + state_path("cache/public/new"),
          "mv " + state_path("cache/public ") + state_path("cache/old")})
      EXPECT_NE(run({{"sh", "-c", attempt}, user}).status, 0);
  }
  EXPECT_NE(run({{"mkdir", state_path("cache/private/carol")}, "bob"}).status, 0);
  EXPECT_EQ(cached_urls("bob"), Words{scratch("ours")});
  EXPECT_EQ(cached_urls("alice"), Words{scratch("mine"), scratch("ours")});
  expect_ok(cli({"rm", "-f", "job"}));
  EXPECT_CONTAINS(expect_ok(cli({"cache", "prune"}, "bob")), "removed 0");
  EXPECT_CONTAINS(expect_ok(cli({"cache", "prune"}, "alice")), "removed 1");
}

TEST(cache, no_job_runs_as_the_cache_account) {
  configure("min.user.id=1\nallowed.system.users=bobbin-cache\nbanned.users=nobody");
  expect_refusal(run_as("bobbin-cache"), {"cache account"});
}

TEST(cache, can_be_put_on_another_disk) {
  const std::string elsewhere = std::string(kPrefix) + "/elsewhere";
  configure_bobbin("cache.dir=" + elsewhere);
  expect_ok(cli({"setup"}));
  EXPECT_EQ(expect_ok(read_resource(source_file("x", "x") + "#public", "alice", {"--movable"})), "x");
  EXPECT_EQ(list_directory(elsewhere + "/public").size(), 1);
  expect_ok(cli({"cache", "prune"}));
  EXPECT_EQ(list_directory(elsewhere + "/public"), Words{});
}

// In the VM, SELinux refuses the edit itself.
HOST_TEST(cache, one_jobs_edit_does_not_reach_the_next) {
  WebServer web;
  for (const std::string& url :
       {source_file("x", "first"), web.put("/x", "first") + "#sha256=" + sha256("first")}) {
    expect_ok(run_shell("chmod u+w x; printf later >x; chmod u-w x", {"--resource", "x=" + url}));
    EXPECT_EQ(expect_ok(read_resource(url)), "first");
  }
  expect_ok(run({{"tar", "-cf", scratch("a.tar"), "-C", scratch(""), "x"}}));
  const Words archive = {"--resource", "a=" + scratch("a.tar") + "#archive"};
  expect_ok(run_shell("chmod u+w a/; rm -f a/x", archive));
  EXPECT_EQ(expect_ok(run_shell("cat a/x", archive)), "first");
}

TEST(cache, an_entry_that_cannot_be_deleted_stays_listed) {
  const std::string url = source_file("x", "x");
  expect_ok(read_resource(url, "bob"));
  EVENTUALLY_EQ(list_directory(state_path("work")), Words{});
  const std::string config = read_file(kConfig);
  write_file(kConfig, "banned.users=bob\n" + config);
  expect_refusal(cli({"cache", "prune"}), {"banned"});
  EXPECT_EQ(cached_urls().size(), 1);
  write_file(kConfig, config);
  expect_ok(cli({"cache", "prune"}));
  EXPECT_EQ(cache_directories(), Words{});
}

}  // namespace
}  // namespace bobbin::test
