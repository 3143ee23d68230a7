// The helper's audit trail, as root reads it.
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/packets.h"
#include "tests/system/harness/direct_helper.h"

namespace bobbin::test::direct {
namespace {

std::string trail(const std::string& name = "audit.log") { return state_path("audit/" + name); }

// The next helper makes the directory again.
void forget_trail() {
  stop_daemon();
  expect_ok(run({{"rm", "-rf", "--one-file-system", trail("")}}));
}

// From "op=" on, the lines that hold `part`.
Words lines_with(const std::string& part) {
  Words found;
  for (const std::string& line : split(read_file(trail()), '\n')) {
    if (contains(line, part)) found.push_back(line.substr(line.find("op=")));
  }
  return found;
}

std::string last_line() { return lines_with("op=").back(); }

Words asked_and_granted(const std::string& subject) {
  return {subject + " result=asked", subject + " result=ok"};
}

void limit_files(rlim_t soft, rlim_t hard) {
  const rlimit limit{soft, hard};
  must(setrlimit(RLIMIT_FSIZE, &limit), "setrlimit");
}

TEST(audit, a_containers_life_is_on_record_where_only_root_can_reach) {
  forget_trail();
  start("life", {"sleep", "1000"}, {"--opportunistic"});
  for (const char* command : {"pause", "resume", "kill", "rm"}) expect_ok(cli({command, "life"}));
  EXPECT_EQ(lines_with("op=Launch"),
            asked_and_granted(R"(op=Launch user="alice" object="life" detail="standard")"));
  EXPECT_EQ(lines_with("op=Signal"),
            asked_and_granted(R"(op=Signal user="alice" object="life" detail="15")"));
  for (const std::string name : {"op=Freeze", "op=Release"})
    EXPECT_EQ(lines_with(name), asked_and_granted(name + R"( user="alice" object="life" detail="")"));
  EXPECT(!lines_with(R"(op=Thaw user="alice" object="life" detail="" result=ok)").empty());
  EXPECT(!lines_with(R"(op=StartWorker user="alice" object="" detail="" result=ok)").empty());
  const std::string start = text("^v=1 time=20[0-9-]{8}T[0-9:]{8}\\.[0-9]{6}Z helper=", helper_pid(),
                                 " caller=", uid_of(kServiceUser), " request=[0-9]+ op=");
  EXPECT_EQ(run({{"grep", "-Ev", start, trail()}}).out, "");
  EXPECT_EQ(owner_and_mode(trail("")), "0:0 700");
  EXPECT_EQ(owner_and_mode(trail()), "0:0 600");
}

TEST(audit, a_refusal_is_told_from_a_failure) {
  const Helper helper;
  EXPECT_NE(helper.launch(launch_as("root")), kAccepted);
  EXPECT_CONTAINS(
      lines_with("op=Launch").back(),
      R"(user="root" object="direct" detail="standard" result=refused cause=user error="user 'root')");
  EXPECT_NE(helper.ask(op::Kill{id_of("nobodys")}), kAccepted);
  EXPECT_CONTAINS(last_line(),
                  R"(user="" object="nobodys" detail="" result=refused cause=no_such_container)");
  EXPECT_NE(helper.ask(op::MakeDirectories{"alice", {{scratch("missing/made")}}}), kAccepted);
  EXPECT_CONTAINS(last_line(), R"(missing/made" detail="" result=failed cause=directory)");
}

TEST(audit, what_is_no_request_is_on_record) {
  const Helper helper;
  auto expect_recorded = [](const std::string& answer, const char* mention) {
    EXPECT_CONTAINS(answer, mention);
    EXPECT_EQ(last_line(), R"(op=Request user="" object="" detail="" result=refused cause=invalid error=")" +
                               answer + '"');
  };
  expect_recorded(helper.send("?"), "malformed");
  expect_recorded(helper.send(std::string(kMaxRequestBytes + 1, 'x')), "larger");
  value_of(send_bytes(helper.channel(), encoded(op::CheckUser{"alice"})));
  expect_recorded(read_answer(helper.channel()), "no reply socket");
  const FdPair bobs = sockets_made_by("bob");
  value_of(send_bytes(helper.channel(), encoded(op::CheckUser{"alice"}), std::array{bobs.first.get()}));
  expect_recorded(read_answer(helper.channel()), "caller's own");
}

TEST(audit, a_wrong_caller_is_on_record) {
  const ChangedMode open_to_all(kHelper, "root", 04755);
  EXPECT_NE(Helper("alice").greeting(), kAccepted);
  EXPECT_CONTAINS(lines_with(text("caller=", uid_of("alice"), " request=0 op=Start")).back(),
                  "refused cause=denied");
  expect_exit(run({{kHelper}, "bob"}), 1);
  EXPECT_CONTAINS(lines_with(text("caller=", uid_of("bob"), " request=0 op=Start")).back(),
                  "refused cause=invalid");
}

TEST(audit, a_users_text_can_forge_no_line_and_no_field) {
  forget_trail();
  const Helper helper;
  EXPECT_NE(helper.ask(op::CheckUser{"a\" result=ok\nv=1 \\\x1b\xe2\x80\xa8"}), kAccepted);
  EXPECT_EQ(
      lines_with("result=asked"),
      Words{R"(op=CheckUser user="a\x22 result\x3dok\x0av\x3d1 \x5c\x1b\xe2\x80\xa8" object="" detail="" )"
            "result=asked"});
  EXPECT_EQ(lines_with("v=1").size(), 3);
  EXPECT_EQ(lines_with("result=ok").size(), 1);  // the helper's start
  EXPECT_NE(helper.ask(op::CheckUser{std::string(60'000, 'x')}), kAccepted);
  EXPECT_CONTAINS(last_line(), "user=\"" + std::string(1024, 'x') + "\\...\" object=");
}

TEST(audit, no_process_holds_the_log_open) {
  const Helper helper;
  const pid_t job = helper.start_ready(launch_as("alice", Isolation::kHadoop));
  for (const pid_t pid : {job, monitor_pid()})
    EXPECT_LACKS(expect_ok(run({{"ls", "-l", proc(pid, "fd")}})), "audit");
  EXPECT_LACKS(expect_ok(run({{"ls", "-l", proc(helper.pid(), "fd")}})), "audit.log");
  helper.end();
}

TEST(audit, an_attempt_whose_process_is_killed_stays_on_record) {
  forget_trail();
  const Helper helper;
  (void)helper.start_ready(launch_as("alice"));
  const Descriptor record = test::open_path(state_path("helper/direct"), O_RDONLY);
  must(flock(record.get(), LOCK_EX), "flock");  // Reclaim waits for it.
  const Fd reply = helper.post(encoded(op::Reclaim{id_of("direct")}));
  EVENTUALLY(!lines_with("op=Reclaim").empty());
  kill_and_wait(
      std::stol(split(read_file(proc(helper.pid(), text("task/", helper.pid(), "/children"))), ' ').back()));
  EXPECT(wait_readable(reply.get()));
  EXPECT_EQ(lines_with("op=Reclaim"),
            Words{R"(op=Reclaim user="alice" object="direct" detail="" result=asked)"});
  helper.end();
}

TEST(audit, the_callers_limit_on_file_size_silences_nothing) {
  forget_trail();
  const Helper helper(kServiceUser, [] { limit_files(200, 100'000); });
  for (int count = 0; count < 400; ++count) helper.expect_still_serving();
  EXPECT_EQ(helper.launch(launch_as("alice")), kAccepted);
  const std::string all = expect_ok(run({{"sh", "-c", "cat " + trail("*")}}));
  EXPECT_CONTAINS(all, "request=1 op=CheckUser");
  EXPECT_CONTAINS(all, R"(op=Launch user="alice" object="direct" detail="standard" result=ok)");
  EXPECT_LACKS(all, "result=lost");
  // A helper that may not raise a hard limit cannot keep the trail, and so does not serve.
  const Helper muted(kServiceUser, [] {
    limit_files(0, 0);
    must(prctl(PR_CAPBSET_DROP, CAP_SYS_RESOURCE), "drop CAP_SYS_RESOURCE");
  });
  EXPECT_CONTAINS(muted.greeting(), "ulimit -f");
  EXPECT(exists(trail("lost")));
}

TEST(audit, the_oldest_lines_give_way_to_keep_it_within_its_size) {
  configure_bobbin("audit.max.kb=256");
  forget_trail();
  const Helper helper;
  for (int count = 0; count < 200; ++count)
    EXPECT_NE(helper.ask(op::Unmount{std::string(1000, 'x')}), kAccepted);
  const std::string all =
      expect_ok(run({{"sh", "-c", "cat " + trail("kept.*") + " " + trail("audit.log.*") + " " + trail()}}));
  EXPECT_LE(all.size(), 256 << 10);
  EXPECT_GE(all.size(), 192 << 10);
  const Words lines = split(all, '\n');
  for (size_t back = 0; back < lines.size(); ++back)
    EXPECT_CONTAINS(lines[lines.size() - 1 - back], text(" request=", 200 - back / 2, " "));
}

HOST_TEST(audit, pruning_leaves_the_helper_as_small_as_it_was) {
  configure_bobbin("audit.max.kb=16384");
  forget_trail();
  const Helper helper;
  EXPECT_EQ(helper.ask(op::Release{id_of("none")}), kAccepted);
  const auto memory_kib = [&] { return std::stol(proc_status(helper.pid(), "RssAnon")); };
  const long before = memory_kib();
  const std::string lines = read_file(trail());
  std::string full;
  while (full.size() < 2 << 20) full += lines;
  for (int count = 0; count < 8; ++count) {
    write_file(trail(), full);
    EXPECT_EQ(helper.ask(op::Release{id_of("none")}), kAccepted);  // which the helper does itself
  }
  expect_ok(run({{"sh", "-c", "ls " + trail("kept.*")}}));
  EXPECT_LE(memory_kib(), before + 128);
  forget_trail();
}

HOST_TEST(audit, on_a_full_disk_a_container_still_ends_and_the_loss_shows) {
  forget_trail();
  use_private_mounts();
  make_directory(trail(""));
  must(mount("none", trail("").c_str(), "tmpfs", 0, "size=16k,mode=700"), "mount");
  Helper helper;
  (void)helper.start_ready(launch_as("alice"));
  expect_exit(run({{"dd", "if=/dev/zero", "of=" + trail("filler")}}), 1);
  for (int count = 0; count < 20; ++count) helper.expect_still_serving();
  helper.end();
  expect_ok(helper.hang_up());
  EXPECT_EQ(lines_with("op=Kill"), Words{});
  EXPECT(exists(trail("lost")));
  must(unlink(trail("filler").c_str()), "unlink");
  EXPECT_EQ(Helper().greeting(), kAccepted);
  const Words lines = split(read_file(trail()), '\n');
  EXPECT(lines[lines.size() - 2].starts_with("v=1 ") &&
         lines[lines.size() - 2].ends_with("Z op=Audit result=lost"));
  EXPECT(!exists(trail("lost")));
}

TEST(audit, a_directory_that_is_not_roots_or_a_bad_setting_stops_the_helper) {
  EXPECT_EQ(Helper().greeting(), kAccepted);
  {
    const ChangedMode given(trail(""), kServiceUser, 0700);
    EXPECT_CONTAINS(Helper().greeting(), "chown root " + state_path("audit"));
  }
  configure_bobbin("audit.syslog=relative");
  EXPECT_CONTAINS(Helper().greeting(), "audit.syslog is 'relative'");
  configure_bobbin("audit.max.kb=1");
  EXPECT_CONTAINS(Helper().greeting(), "audit.max.kb is '1', but must be at least 256");
}

HOST_TEST(audit, syslog_gets_each_line_and_cannot_hold_the_helper_up) {
  const std::string path = scratch("syslog");
  const Fd syslog(must(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  sockaddr_un address{AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  must(bind(syslog.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  configure_bobbin("audit.syslog=" + path);
  forget_trail();
  const Helper helper;
  helper.expect_still_serving();
  std::array<char, 1024> buffer{};
  for (const std::string& line : split(read_file(trail()), '\n'))
    EXPECT_EQ(value_of(receive_packet(syslog, buffer)), "<86>bobbin-helper: " + line);
  const long room = std::stol(read_file("/proc/sys/net/unix/max_dgram_qlen"));
  for (long count = 0; count < room; ++count) EXPECT_EQ(helper.ask(op::Release{id_of("none")}), kAccepted);
  EXPECT_EQ(lines_with("op=Release").size(), 2 * room);
}

TEST(audit, reading_logs_pushes_no_refusal_out) {
  configure_bobbin("audit.max.kb=256");
  start("job", {"true"});
  expect_refusal(run_as("no-one-at-all"), {"unknown user"});
  expect_ok(run({{"sh", "-c", "for _ in $(seq 500); do bobbin logs job; done"}, "alice"}));
  const auto files_with = [](const std::string& names) {
    return run({{"sh", "-c", "grep -l no-one-at-all " + state_path("audit/" + names)}}).out;
  };
  EXPECT_EQ(files_with("audit.log*"), "");
  EXPECT_NE(files_with("kept.*"), "");
}

}  // namespace
}  // namespace bobbin::test::direct
