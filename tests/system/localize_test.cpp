// Giving a container files, before it starts and while it runs.
#include <unistd.h>

#include <csignal>

#include "tests/system/harness/resources.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

std::string stalling_url(WebServer& web) {
  return web.handle("/slow", [](const Exchange& asked) {
    asked.serve(pattern(100'000), "1", 40'000);
    asked.wait_for_hang_up();
  });
}

void as_alice(const std::string& id, const std::string& script) {
  expect_ok(run({{"sh", "-ec", "cd " + in_work_dir(id, "") + "; " + script}, "alice"}));
}

TEST(localize, a_job_starts_with_its_resources_at_every_isolation_level) {
  WebServer web;
  const Words resources = {
      "--resource", "a.txt=" + source_file("a", "path\n"),
      "--resource", "my lib /ünï.txt=file://" + source_file("b c", "url\n"),
      "--resource", "deep/er/run=" + web.put("/run", "#!/bin/sh\necho web\n") + "#public"};
  for (const char* level : {"hadoop", "standard", "movable"}) {
    const Note note(level);
    EXPECT_EQ(expect_ok(run_shell("cat a.txt 'my lib /ünï.txt'; deep/er/run",
                                  resources + Words{"--isolation", level})),
              "path\nurl\nweb\n");
  }
}

TEST(localize, a_relative_path_is_the_callers) {
  source_file("here", "found");
  Command command = job({"cat", "x"}, {"--resource", "x=here"});
  command.prepare = [] { must(chdir(scratch("").c_str()), "chdir"); };
  EXPECT_EQ(expect_ok(run(command)), "found");
}

TEST(localize, a_resource_that_fails_ends_a_new_container_with_155_and_the_reason) {
  const Outcome outcome = read_resource(scratch("missing"));
  expect_exit(outcome, 155);
  EXPECT_CONTAINS(outcome.err, "resource 'file' from " + scratch("missing"));
  EXPECT_CONTAINS(outcome.err, "No such file");
  start("job", {"true"}, {"--resource", "x=" + scratch("missing")});
  EXPECT_EQ(exit_status_of("job"), 155);
  EXPECT_EQ(resource_of("job", "x")["state"].text(), "FAILED");
}

TEST(localize, status_shows_progress_and_a_kill_stops_the_download) {
  WebServer web;
  start("job", {"true"}, {"--resource", "x=" + stalling_url(web)});
  EVENTUALLY_EQ(resource_of("job", "x")["bytes"].number(), 40'000);
  EXPECT_EQ(resource_of("job", "x")["total_bytes"].number(), 100'000);
  EXPECT_EQ(state_of("job"), "LOCALIZING");
  EXPECT_CONTAINS(expect_ok(cli({"status", "job"}, "alice")), "PENDING, 39");
  expect_ok(cli({"kill", "job"}));
  EXPECT_EQ(resource_of("job", "x")["state"].text(), "FAILED");
  EVENTUALLY_EQ(cache_directories(), Words{});
}

TEST(localize, a_foreground_job_that_is_still_localizing_goes_with_its_client) {
  WebServer web;
  for (const int signal : {SIGINT, SIGKILL}) {
    Process client(job({"true"}, {"--id", "job", "--resource", "x=" + stalling_url(web)}));
    EVENTUALLY(!cache_directories().empty());
    client.signal(signal);
    EXPECT_NE(client.finish().status, 0);
    EVENTUALLY(listed_ids().empty() && cache_directories().empty());
  }
}

TEST(localize, a_terminal_gets_a_progress_bar_that_is_cleared) {
  WebServer web;
  start_with("job", {});
  const std::string command = "bobbin localize job --wait x=" + stalling_url(web);
  Process terminal({{"python3", "-c", "import pty, sys; pty.spawn(sys.argv[1].split())", command}});
  terminal.wait_for_output("[#########...............] 39");
  expect_ok(cli({"kill", "job"}));
  EXPECT_CONTAINS(terminal.finish().out, "pending\r\033[Kbobbin: localize 'x'");
}

TEST(localize, takes_no_room_until_its_resources_are_there) {
  configure_bobbin("capacity.cpus=1");
  WebServer web;
  start("slow", {"true"}, guaranteed("1") + Words{"--resource", "x=" + stalling_url(web)});
  submit("other", opportunistic("1"));
  EXPECT_EQ(states(), "other:RUNNING slow:LOCALIZING");
  start_with("quick", {"x=" + web.put("/x", "x")}, guaranteed("1"));
  EVENTUALLY_EQ(states(), "other:PAUSED quick:RUNNING slow:LOCALIZING");
  expect_refusal(run_job({"true"}, guaranteed("2") + Words{"--resource", "x=" + web.url("/x")}),
                 {"never fit"});
}

TEST(localize, the_call_returns_at_once_and_a_new_name_is_linked_when_it_is_whole) {
  WebServer web;
  const Gate gate;
  const std::string body = pattern(100'000);
  const std::string url = web.handle("/x", [&](const Exchange& asked) {
    asked.serve(body, "1", 40'000);
    if (asked.method == "GET") run({{"flock", "-s", gate.path(), "true"}});
    asked.send(body.substr(40'000));
  });
  start_with("job", {});
  expect_ok(cli({"localize", "job", "dir/x=" + url}));
  EVENTUALLY_EQ(resource_of("job", "dir/x")["bytes"].number(), 40'000);
  EXPECT_EQ(resource_of("job", "dir/x")["state"].text(), "PENDING");
  EXPECT_EQ(list_directory(in_work_dir("job", "")), Words{});
  gate.open();
  EVENTUALLY_EQ(resource_of("job", "dir/x")["state"].text(), "COMPLETED");
  EXPECT(read_file(in_work_dir("job", "dir/x")) == body);
  EXPECT(!resource_of("job", "dir/x")["staged"].flag());
}

TEST(localize, a_name_that_exists_is_left_alone_and_staged) {
  start_with("job", {"conf=" + source_file("one", "1")});
  as_alice("job", "echo own > notes");
  const Outcome outcome = localize("job", {"conf=" + source_file("two", "2"), "notes=" + scratch("two")});
  EXPECT_CONTAINS(expect_ok(outcome), "conf exists, so the new one is staged");
  EXPECT_EQ(read_file(in_work_dir("job", "conf")) + read_file(in_work_dir("job", "notes")), "1own\n");
  const Json conf = resource_of("job", "conf");
  EXPECT(conf["state"].text() == "COMPLETED" && conf["staged"].flag() &&
         resource_of("job", "notes")["staged"].flag());
  EXPECT_EQ(conf["url"].text() + " " + conf["linked_url"].text(), scratch("two") + " " + scratch("one"));
  EXPECT_CONTAINS(expect_ok(cli({"status", "job"})), "COMPLETED, staged");
  expect_ok(localize("job", {"conf=" + scratch("one")}));
  EXPECT(!resource_of("job", "conf")["staged"].flag());
}

TEST(localize, a_failure_leaves_the_job_running_and_the_rest_arriving) {
  start_with("job", {});
  expect_refusal(localize("job", {"bad=" + scratch("missing"), "good=" + source_file("good", "g")}),
                 {"'bad'", "No such file"});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(list_directory(in_work_dir("job", "")), Words{"good"});
  expect_ok(localize("job", {"bad=" + scratch("good")}));
  EXPECT_EQ(status_of("job")["localization"].items().size(), 2);
}

TEST(localize, a_new_request_cancels_a_slow_one_for_the_same_name) {
  configure_bobbin("localize.parallel=1\nlocalize.timeout.ms=600000");
  WebServer web;
  start_with("job", {});
  expect_ok(cli({"localize", "job", "x=" + stalling_url(web)}));
  EVENTUALLY_EQ(resource_of("job", "x")["bytes"].number(), 40'000);
  expect_ok(localize("job", {"local=" + source_file("local", "not held up")}));
  expect_ok(localize("job", {"x=" + web.put("/quick", "quick")}));
  EXPECT_EQ(read_file(in_work_dir("job", "x")), "quick");
  expect_refusal(localize("job", {"x/inner=/x"}), {"inside resource 'x'"});
}

TEST(localize, works_on_a_paused_container_and_on_a_queued_one) {
  configure_bobbin("capacity.cpus=1");
  submit("paused", opportunistic("1"));
  submit("running", guaranteed("1"));
  submit("queued", guaranteed("1"));
  expect_ok(localize("paused", {"x=" + source_file("x", "x")}));
  EXPECT(is_frozen("paused") && read_file(in_work_dir("paused", "x")) == "x");
  expect_ok(cli({"localize", "queued", "x=" + scratch("x")}));
  end_job("running");
  EVENTUALLY_EQ(read_file(in_work_dir("queued", "x")), "x");
}

HOST_TEST(localize, a_container_takes_hundreds_of_resources_at_once) {
  Words resources;
  for (int index = 0; index < 300; ++index)
    resources.push_back("lib/" + std::to_string(index) + "=" + source_file(std::to_string(index % 30), "x"));
  start_with("job", {});
  expect_ok(localize("job", resources));
  EXPECT_EQ(list_directory(in_work_dir("job", "lib")).size(), 300);
  for (int index = 300; index < 2001; ++index) resources.push_back(std::to_string(index) + "=/x");
  expect_refusal(localize("job", resources), {"at most 2000 resources"});
}

TEST(localize, the_owner_may_and_a_stranger_may_not) {
  start_with("job", {});
  expect_ok(localize("job", {"x=" + source_file("x", "x")}, "alice"));
  expect_refusal(localize("job", {"y=" + scratch("x")}, "bob"), {"no such container"});
  for (const char* verb : {"upgrade", "rollback", "commit"})
    expect_refusal(cli({verb, "job"}, "alice"), {"root"});
}

TEST(localize, bad_names_and_sources_are_refused_before_anything_is_done) {
  start_with("job", {});
  const std::string good = "good=" + source_file("x", "x");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"../x=/x", "leads outside"},
      {"/etc/x=/x", "leads outside"},
      {"a/../../x=/x", "leads outside"},
      {"=/x", "plain relative path"},
      {"a\nb=/x", "control character"},
      {"x", "NAME=URL"},
      {"x=", "URL is missing"},
      {"x=ftp://host/x", "Bobbin fetches"},
      {"x=http://host/x#archve", "unknown option 'archve'"},
      {"x=/x#sha256=12", "64 hexadecimal"},
      {"good=/y", "given twice"},
      {"x=/x#public&private", "only one of"},
      {"a/.bobbin-link=/x", "Bobbin uses"},
      {"good/x=/y", "inside resource 'good'"}};
  for (const auto& [resource, cause] : cases) expect_refusal(localize("job", {good, resource}), {cause});
  expect_refusal(run_job({"true"}, {"--resource", "../x=/x"}), {"leads outside"});
  EXPECT_EQ(status_of("job")["localization"].items().size(), 0);
}

TEST(localize, a_source_is_read_with_the_users_rights_alone) {
  start_with("job", {});
  const std::string secret = source_file("secret", "root's", 0600);
  expect_refusal(localize("job", {"x=" + secret}), {"Permission denied"});
  expect_refusal(localize("job", {"x=" + secret + "#public"}), {"Permission denied"});
  expect_ok(run({{"chown", "alice:alice", secret}}));
  expect_refusal(localize("job", {"x=" + secret + "#public"}), {"readable by everyone"});
  const std::string not_hers = source_file("not-hers", "everyone else's", 0604);
  expect_ok(run({{"chgrp", "alice", not_hers}}));
  expect_ok(read_resource(not_hers + "#public", "bob"));
  expect_refusal(localize("job", {"x=" + not_hers + "#public"}), {"Permission denied"});
  expect_ok(run({{"mkfifo", "-m", "666", scratch("pipe")}}));
  expect_refusal(localize("job", {"x=" + scratch("pipe"), "y=/dev/zero"}), {"not a regular file"});
  expect_refusal(localize("job", {"x=/etc"}), {"is a directory"});
}

// A movable job cannot reach the scratch directory, though its user can.
TEST(localize, a_jobs_own_symlinks_are_never_followed) {
  make_directory(scratch("outside"), "alice");
  start_with("job", {"lib/a=" + source_file("a", "a"), "b=" + scratch("a")}, {"--movable"});
  expect_ok(localize("job", {"lib/a=" + source_file("new", "new"), "b=" + scratch("new")}));
  as_alice("job", "rm -r lib b; ln -s " + scratch("outside") + " lib; ln -s " + scratch("outside") + " b");
  as_alice("job", "ln -s " + scratch("outside/draft") + " .bobbin-link");
  expect_refusal(localize("job", {"lib/c=" + scratch("a"), "lib/d/e=" + scratch("a")}),
                 {"no link is followed"});
  expect_refusal(cli({"upgrade", "job"}), {"rolled back", "no link is followed"});
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(list_directory(scratch("outside")), Words{});
}

TEST(localize, an_archive_is_unpacked_and_its_digest_is_of_the_archive) {
  WebServer web;
  expect_ok(
      run({{"sh", "-ec",
            "cd " + scratch("") + "; mkdir -p t/bin; echo 'echo hi' > t/bin/tool; tar czf a.tgz -C t ."}}));
  const std::string packed = read_file(scratch("a.tgz"));
  for (const std::string& url : {scratch("a.tgz#archive"), scratch("a.tgz#archive&sha256=") + sha256(packed),
                                 web.put("/a", packed) + "#public&archive&sha256=" + sha256(packed)}) {
    EXPECT_EQ(expect_ok(run_shell("ls a/; a/bin/tool; touch a/new 2>&- || echo sealed",
                                  {"--resource", "a=" + url})),
              "bin\nhi\nsealed\n");
  }
  const Outcome cut = read_resource(source_file("cut.tgz", packed.substr(0, packed.size() / 2)) + "#archive");
  expect_exit(cut, 155);
  EXPECT_CONTAINS(cut.err, "unpack: ");
}

TEST(localize, the_limits_on_size_and_entries_are_stated) {
  configure_bobbin("localize.max.size=1M\nlocalize.max.entries=3");
  WebServer web;
  expect_ok(run({{"sh", "-ec",
                  "cd " + scratch("") +
                      "; truncate -s 2M big; tar czf big.tgz big; touch 1 2 3 4; tar cf many.tar 1 2 3 4"}}));
  start_with("job", {});
  expect_refusal(localize("job", {"x=" + scratch("big")}), {"1 MiB (localize.max.size)"});
  expect_refusal(localize("job", {"x=" + web.put("/big", pattern(2 << 20))}), {"localize.max.size"});
  expect_refusal(localize("job", {"x=" + scratch("big.tgz#archive")}), {"unpacks to more than"});
  expect_refusal(localize("job", {"x=" + scratch("many.tar#archive")}), {"3 entries (localize.max.entries)"});
  EXPECT_EQ(cache_directories(), Words{});
}

}  // namespace
}  // namespace bobbin::test
