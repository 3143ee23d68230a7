// The limits of docs/reference/limits.md that no feature's own test passes.
#include <netinet/in.h>
#include <unistd.h>

#include "tests/system/harness/cluster.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/resources.h"
#include "tests/system/harness/varlink.h"

namespace bobbin::test {
namespace {

HOST_TEST(input_limits, a_configuration_has_a_mebibyte) {
  replace_config(read_file(kConfig) + "#" + std::string(1 << 20, 'x') + "\n");
  expect_refusal(cli({"daemon", "start"}), {"limit of 1048576 bytes"});
}

HOST_TEST(input_limits, a_docker_command_file_is_not_read_past_its_limit) {
  replace_config(read_file(kConfig) + "[docker]\nmodule.enabled=true\n");
  const std::string file = write_private("docker.cmd", "[docker-command-execution]\n");
  must(truncate(file.c_str(), 1L << 36), "truncate");
  const Outcome outcome = run(executor({"--run-docker", file}));
  EXPECT_NE(outcome.status, 0);
  EXPECT_CONTAINS(outcome.out + outcome.err, "limit of 4194304 bytes");
}

HOST_TEST(input_limits, resources_have_bounded_names_and_a_bounded_sum) {
  start_with("job", {});
  expect_refusal(localize("job", {"a/" + std::string(1023, 'b') + "=/x"}), {"longer than 1024"});
  std::string resources;
  for (int count = 0; count < 300; ++count) {
    resources += (count == 0 ? R"({"name":"r)" : R"(,{"name":"r)") + std::to_string(count) + R"(","url":"/)" +
                 std::string(15'000, 'u') + R"(/x"})";
  }
  Varlink daemon;
  daemon.send("Localize", R"({"id":"job","resources":[)" + resources + "]}");
  EXPECT_CONTAINS(daemon.receive()["parameters"]["message"].text(), "4 MiB of names and URLs");
}

HOST_TEST(input_limits, a_download_follows_ten_redirects) {
  WebServer web;
  const std::string url =
      web.handle("/x", [](const Exchange& asked) { asked.answer(302, "", "Location: /x\r\n"); });
  start_with("job", {});
  expect_refusal(localize("job", {"x=" + url}), {"redirects"});
  EXPECT_EQ(web.gets("/x"), 11);
}

HOST_TEST(input_limits, the_oldest_caller_without_a_certificate_makes_way) {
  const int port = free_port();
  configure_bobbin("relocate.timeout.ms=3600000");
  turn_on_checkpoints({"--checkpoints", "--listen", "127.0.0.1:" + std::to_string(port)});
  daemon_pid();
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  std::vector<Descriptor> callers;
  while (callers.size() < 65) {
    callers.emplace_back(must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
    must(connect(callers.back().get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
         "connect");
  }
  char byte = 0;
  EXPECT(wait_readable(callers[0].get()));
  EXPECT_EQ(recv(callers[0].get(), &byte, 1, MSG_DONTWAIT), 0);
  EXPECT_EQ(recv(callers[1].get(), &byte, 1, MSG_DONTWAIT), -1);
}

}  // namespace
}  // namespace bobbin::test
