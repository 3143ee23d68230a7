// Servers and disks that fail, and secrets in URLs.
#include <atomic>
#include <csignal>

#include "tests/system/harness/resources.h"

namespace bobbin::test {
namespace {

const std::string& body() {
  static const std::string kBody = pattern(300'000);
  return kBody;
}

void expect_failure(const std::string& url, const Words& mentions) {
  expect_refusal(localize("job", {"x=" + url}), mentions);
  EXPECT_EQ(resource_of("job", "x")["state"].text(), "FAILED");
  EXPECT_CONTAINS(resource_of("job", "x")["diagnostics"].text(), mentions.front());
  EXPECT_EQ(state_of("job"), "RUNNING");
  EXPECT_EQ(list_directory(in_work_dir("job", "")) + cache_directories(), Words{});
}

void expect_whole(const std::string& url) { EXPECT(expect_ok(read_resource(url)) == body()); }

TEST(download, a_404_fails_at_once) {
  WebServer web;
  start_with("job", {});
  expect_failure(web.url("/none"), {"404 Not Found"});
  EXPECT_EQ(web.gets("/none"), 1);
}

TEST(download, a_refused_connection_fails_after_its_tries) {
  configure_bobbin("localize.tries=2");
  start_with("job", {});
  expect_failure("http://127.0.0.1:" + std::to_string(free_port()) + "/x",
                 {"Connection refused", "tried 2 times"});
}

TEST(download, a_stall_times_out) {
  configure_bobbin("localize.timeout.ms=500\nlocalize.tries=1");
  WebServer web;
  start_with("job", {});
  expect_failure(web.handle("/x",
                            [](const Exchange& asked) {
                              asked.serve(body(), "1", 1000);
                              asked.wait_for_hang_up();
                            }),
                 {"timed out", "localize.timeout.ms"});
}

TEST(download, a_body_that_is_always_cut_off_fails) {
  configure_bobbin("localize.tries=2");
  WebServer web;
  start_with("job", {});
  expect_failure(web.handle("/x",
                            [](const Exchange& asked) {
                              asked.begin(200, body().size());
                              asked.send(body().substr(0, 1000));
                            }),
                 {"cut off"});
}

TEST(download, a_wrong_digest_fails_and_gives_the_right_one) {
  WebServer web;
  start_with("job", {});
  const std::string wrong = "#sha256=" + sha256("other");
  expect_failure(web.put("/x", body()) + wrong, {"wrong digest", sha256(body())});
  expect_failure(source_file("x", body()) + wrong, {"wrong digest"});
  expect_whole(web.url("/x") + "#sha256=" + sha256(body()));
}

TEST(download, a_full_disk_fails_with_the_cause_and_frees_what_it_took) {
  stop_daemon();
  use_private_mounts();
  expect_ok(run({{"mount", "-t", "tmpfs", "-o", "size=128k", "none", state_path("cache")}}));
  expect_ok(cli({"setup"}));
  WebServer web;
  start_with("job", {});
  expect_failure(web.put("/x", body()), {"No space left on device"});
  expect_ok(localize("job", {"x=" + web.put("/small", pattern(100'000))}));
  expect_ok(cli({"rm", "-f", "job"}));
  expect_ok(read_resource(web.put("/evicts-the-other", pattern(100'000))));
  expect_ok(cli({"cache", "prune"}));
}

TEST(download, a_cut_is_noticed_even_if_only_head_gives_the_length) {
  configure_bobbin("localize.tries=1");
  WebServer web;
  start_with("job", {});
  expect_failure(web.handle("/x",
                            [](const Exchange& asked) {
                              asked.method == "HEAD"
                                  ? asked.serve(body(), "1")
                                  : asked.send("HTTP/1.0 200 OK\r\nETag: \"1\"\r\n\r\nhalf");
                            }),
                 {"cut off"});
}

TEST(download, a_cut_is_noticed_with_no_etag_and_in_short_ranges) {
  configure_bobbin("localize.tries=2");
  WebServer web;
  start_with("job", {});
  expect_failure(web.handle("/x",
                            [](const Exchange& asked) {
                              asked.method == "HEAD" ? asked.begin(200, 9)
                                                     : asked.send("HTTP/1.0 200 OK\r\n\r\nhalf");
                            }),
                 {"cut off"});
  EXPECT_EQ(expect_ok(read_resource(web.handle(
                "/ranges",
                [](const Exchange& asked) {
                  if (asked.header("Range").empty())
                    return asked.send(
                        "HTTP/1.1 200 OK\r\nETag: \"1\"\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n");
                  const std::string at = asked.header("Range").substr(6, 1);
                  asked.answer(206, at, "ETag: \"1\"\r\nContent-Range: bytes " + at + "-" + at + "/3\r\n");
                }))),
            "a12");
}

TEST(download, an_unasked_encoding_is_undone_unless_it_is_the_files_own) {
  WebServer web;
  const std::string packed = expect_ok(run({{"gzip", "-c", source_file("x", body())}}));
  const auto with = [&](const std::string& path, const std::string& encoding) {
    return web.handle(path, [=](const Exchange& asked) {
      asked.answer(200, packed, "Content-Encoding: " + encoding + "\r\n");
    });
  };
  expect_whole(with("/x", "gzip"));
  EXPECT(expect_ok(read_resource(with("/x.tar.gz", "gzip"))) == packed);
  EXPECT(expect_ok(read_resource(with("/y", "UTF-8"))) == packed);
}

TEST(download, an_encoded_body_may_have_several_members_and_must_be_whole) {
  configure_bobbin("localize.tries=1");
  WebServer web;
  const std::string packed = expect_ok(run({{"gzip", "-c", source_file("x", body())}}));
  const auto sent = [&](const std::string& path, const std::string& bytes, const std::string& encoding) {
    return read_resource(web.handle(path, [=](const Exchange& asked) {
      asked.answer(200, bytes, "Content-Encoding: " + encoding + "\r\n");
    }));
  };
  EXPECT(expect_ok(sent("/twice", packed + packed, "gzip")) == body() + body());
  EXPECT_CONTAINS(sent("/cut", packed.substr(0, packed.size() - 4), "gzip").err, "cut off");
  EXPECT_CONTAINS(sent("/plain", body(), "gzip").err, "not compressed as");
  EXPECT_CONTAINS(sent("/other", packed, "br").err, "Content-Encoding br");
}

TEST(download, waits_for_as_long_as_a_busy_server_asks) {
  configure_bobbin("localize.tries=2");
  WebServer web;
  std::chrono::steady_clock::time_point free_at;
  expect_whole(web.handle("/x", [&](const Exchange& asked) {
    const auto now = std::chrono::steady_clock::now();
    if (web.gets("/x") <= 1) free_at = now + std::chrono::seconds(1);
    now < free_at ? asked.answer(429, "", "Retry-After: 1\r\n") : asked.serve(body(), "1");
  }));
}

TEST(download, goes_on_where_it_was_cut_off_for_as_long_as_it_gets_further) {
  WebServer web;
  expect_whole(web.handle("/x", [](const Exchange& asked) { asked.serve(body(), "1", 60'000); }));
  EXPECT_EQ(web.gets("/x"), 5);
}

TEST(download, never_joins_the_halves_of_two_versions) {
  WebServer web;
  expect_whole(web.handle("/x", [&](const Exchange& asked) {
    web.gets("/x") <= 1 ? asked.serve(std::string(body().size(), 'o'), "old", 1000)
                        : asked.serve(body(), "new");
  }));
}

TEST(download, outlasts_a_busy_server_and_follows_redirects_but_only_to_http) {
  WebServer web;
  web.handle("/real", [&](const Exchange& asked) {
    web.gets("/real") <= 1 ? asked.answer(503, "busy") : asked.serve(body(), "1");
  });
  expect_whole(
      web.handle("/x", [](const Exchange& asked) { asked.answer(302, "moved", "Location: /real\r\n"); }));
  start_with("job", {});
  const std::string location = "Location: file://" + source_file("local", "local") + "\r\n";
  web.handle("/file", [&](const Exchange& asked) { asked.answer(302, "", location); });
  expect_refusal(localize("job", {"x=" + web.url("/file")}), {"\"file\""});
}

TEST(download, resources_arrive_in_parallel_and_one_user_cannot_hold_up_another) {
  configure_bobbin("localize.parallel=3");
  WebServer web;
  std::atomic<int> begun = 0;
  web.handle("/x", [&](const Exchange& asked) {
    begun += asked.method == "GET" ? 1 : 0;
    asked.serve(body(), "1", 10);
    asked.wait_for_hang_up();
  });
  start_with("job", {});
  for (const char* name : {"a", "b", "c", "d"})
    expect_ok(cli({"localize", "job", name + ("=" + web.url("/x?") + name)}));
  EVENTUALLY_EQ(begun.load(), 3);
  EXPECT_EQ(expect_ok(read_resource(web.put("/bobs", "b"), "bob")), "b");
  EXPECT_EQ(begun.load(), 3);
  expect_ok(cli({"kill", "job"}));
}

// No client is there to start the daemon again.
TEST(download, a_daemon_or_a_localizer_that_is_killed_midway_tries_again) {
  for (const std::string victim : {"daemon", "localizer"}) {
    WebServer web;
    const std::string url = web.handle("/x", [&](const Exchange& asked) {
      asked.serve(body(), "1", web.gets("/x") == 1 ? 1000 : SIZE_MAX);
      if (web.gets("/x") == 1) asked.wait_for_hang_up();
    });
    start(victim, {"cp", "x", scratch(victim)}, {"--resource", "x=" + url});
    EVENTUALLY_EQ(resource_of(victim, "x")["bytes"].number(), 1000);
    if (victim == "daemon") kill_and_wait(daemon_pid());
    for (const long pid : processes_in(unified_mount() + "/" + cgroup_parent() + "/monitors")) {
      if (victim == "localizer" && proc_status(pid, "Name") == "bobbin-localize") kill_and_wait(pid);
    }
    EVENTUALLY(read_file(scratch(victim)) == body());
    EXPECT_EQ(exit_status_of(victim), 0);
    expect_ok(cli({"cache", "prune"}));
    EVENTUALLY_EQ(cache_directories(), Words{});
  }
}

TEST(download, a_password_and_a_token_reach_the_server_and_nothing_else) {
  WebServer web;
  web.handle("/x", [](const Exchange& asked) {
    const bool known =
        asked.header("Authorization") == "Basic bWU6aHVudGVyMg==" && asked.target == "/x?sig=s3cr3t";
    known ? asked.serve("content", "1") : asked.answer(401, "");
  });
  web.handle("/webhdfs/v1/x", [](const Exchange& asked) {
    asked.answer(403,
                 R"({"RemoteException":{"exception":"InvalidToken","message":"bad )" + asked.target + "\"}}");
  });
  web.handle("/slow", [](const Exchange& asked) { asked.serve("x", "1", 0), asked.wait_for_hang_up(); });
  const std::string start = "http://me:hunter2@" + web.address();
  Process events({{"bobbin", "events"}});
  start_with("job", {"x=" + start + "/x?sig=s3cr3t"});
  EXPECT_EQ(resource_of("job", "x")["url"].text(), "http://me:***@" + web.address() + "/x?sig=***");
  std::string said = localize("job", {"y=webhdfs://" + web.address() + "/x?delegation=s3cr3t"}).err;
  EXPECT_CONTAINS(said, "InvalidToken");
  for (const std::string& url :
       {start + "/none", start + "/x#typo", "ftp" + start.substr(4), "http://me:hunter2/@" + web.address()})
    said += read_resource(url).err + cli({"localize", "job", url}).err + cli({"ps", url}).err;
  const Process waiting({{"bobbin", "localize", "job", "--wait", "z=" + start + "/slow"}});
  EVENTUALLY_EQ(web.gets("/slow"), 1);
  said +=
      read_file(proc(waiting.pid(), "cmdline")) + events.out() + read_file(state_path("daemon/bobbind.log"));
  for (const Words& command :
       {Words{"status", "job"}, {"ps", "--json"}, {"cache", "ls"}, {"cache", "ls", "--json"}})
    said += expect_ok(cli(command));
  EXPECT_LACKS(said, "hunter2");
  EXPECT_LACKS(said, "s3cr3t");
  expect_ok(cli({"kill", "job"}));
}

// The yarn tier has a real NameNode, which cannot be made to cut a body off.
TEST(download, webhdfs_goes_on_from_an_offset_as_the_user) {
  WebServer web;
  web.handle("/webhdfs/v1/a%20b", [](const Exchange& asked) {
    if (!asked.target.ends_with("&user.name=alice")) return asked.answer(401, "");
    if (contains(asked.target, "op=GETFILESTATUS"))
      return asked.answer(200, R"({"FileStatus":{"type":"FILE","length":300000}})");
    if (contains(asked.target, "op=OPEN&offset=1000&")) return asked.answer(200, body().substr(1000));
    asked.begin(200, body().size());
    asked.send(body().substr(0, 1000));
  });
  expect_whole("webhdfs://" + web.address() + "/a b");
}

std::string remote_exception(const std::string& name) {
  return R"({"RemoteException":{"exception":")" + name + R"(","message":"not now"}})";
}

// The yarn tier has real NameNodes, which cannot be made to ask for patience.
TEST(download, hdfs_passes_over_a_standby_a_busy_namenode_and_a_dead_datanode) {
  WebServer standby;
  WebServer active;
  WebServer data_node;
  const std::string dead = "127.0.0.1:" + std::to_string(free_port());
  standby.handle("/webhdfs/v1/x",
                 [](const Exchange& asked) { asked.answer(403, remote_exception("StandbyException")); });
  active.handle("/webhdfs/v1/x", [&](const Exchange& asked) {
    if (active.gets("/webhdfs/v1/x") <= 1) return asked.answer(403, remote_exception("RetriableException"));
    if (contains(asked.target, "op=GETFILESTATUS"))
      return asked.answer(200, R"({"FileStatus":{"type":"FILE","length":300000}})");
    const bool told = contains(asked.target, "excludedatanodes=127%2E0%2E0%2E1%3A" + dead.substr(10));
    asked.answer(307, "", "Location: " + (told ? data_node.url("/x") : "http://" + dead + "/x") + "\r\n");
  });
  data_node.put("/x", body());
  const auto property = [](const std::string& name, const std::string& value) {
    return "<property><name>" + name + "</name><value> " + value + "\n</value></property>";
  };
  write_file(scratch("core-site.xml"),
             "\xef\xbb\xbf<configuration>" + property("fs.defaultFS", "hdfs://${service}") +
                 property("service", "lab") + R"(<xi:include href="more.xml"/></configuration>)");
  write_file(scratch("more.xml"),
             "<configuration>" + property("dfs.ha.namenodes.lab", "down, a,b") +
                 property("dfs.namenode.http-address.lab.down", "localhost" + dead.substr(9)) +
                 property("dfs.namenode.http-address.lab.a", standby.address()) +
                 property("dfs.namenode.http-address.lab.b", active.address()) + "</configuration>");
  configure_bobbin("hadoop.conf.dir=" + scratch(""));
  expect_whole("hdfs:///x");
}

TEST(download, goes_through_the_operators_proxy_but_for_the_hosts_that_are_exempt) {
  WebServer proxy;
  WebServer near;
  proxy.put("http://far.example/x", body());
  configure_bobbin("localize.proxy=" + proxy.url("") + "\nlocalize.no.proxy=127.0.0.1");
  expect_whole("http://far.example/x");
  EXPECT_EQ(expect_ok(read_resource(near.put("/y", "near"))), "near");
}

TEST(download, a_node_says_which_public_resources_it_holds_and_no_others) {
  WebServer web;
  expect_ok(read_resource(web.put("/own", "1")));
  EXPECT_EQ(expect_ok(cli({"cache", "attributes"})), "");
  expect_ok(read_resource(web.put("/shared", "2") + "#public"));
  EXPECT_EQ(split(expect_ok(cli({"cache", "attributes"}))).size(), 1);
}

constexpr const char* kTlsServer = R"(
import http.server, os, ssl, sys
os.chdir(sys.argv[1])
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[2])), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("certificate", "key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
)";

HOST_TEST(download, https_trusts_the_nodes_authorities_and_no_others) {
  expect_ok(
      run({{"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
            "subjectAltName=IP:127.0.0.1", "-keyout", scratch("key"), "-out", scratch("certificate")}}));
  const std::string port = std::to_string(free_port());
  const Process server({{"python3", "-c", kTlsServer, scratch(""), port}});
  server.wait_for_output("ready");
  source_file("x", body());
  start_with("job", {});
  expect_failure("https://127.0.0.1:" + port + "/x", {"certificate"});
  append_file("/etc/ssl/certs/ca-certificates.crt", read_file(scratch("certificate")));
  expect_whole("https://127.0.0.1:" + port + "/x");
}

}  // namespace
}  // namespace bobbin::test
