// Loading images from archives into a real engine.
#include <algorithm>
#include <csignal>

#include "tests/system/harness/docker.h"
#include "tests/system/harness/scheduling.h"

namespace bobbin::test {
namespace {

std::vector<Json> images() { return Json::parse(expect_ok(cli({"images", "--json"}))).items(); }
// The engine lists images of the same age in any order.
Words all_images() {
  return sorted(
      split(docker({"images", "--all", "--no-trunc", "--format={{.ID}} {{.Repository}}:{{.Tag}}"})));
}

long loads() {
  const Words calls = engine_calls();
  return std::count(calls.begin(), calls.end(), "load");
}

void shell(const std::string& script) {
  expect_ok(run({{"sh", "-ec", "cd " + scratch("") + "; " + script}}));
}

// Only the load, as the plug-in asks for it.
Outcome prepare(const std::string& archive, const Words& more = {}) {
  return cli(Words{"prepare", "--nodemanager", "c1", "--user", "alice", "--image-file", "x", "x=" + archive} +
             more);
}

void expect_unprepared(const Words& options, const std::string& cause) {
  const Outcome outcome = run_job({"true"}, options);
  expect_exit(outcome, 155);
  EXPECT_CONTAINS(outcome.err, cause);
}

VM_TEST(docker_images, two_users_run_their_own_image_under_a_tag_that_stays_the_operators) {
  use_docker();
  docker({"load", "-i", make_image("operators", "shared:1")});
  const std::string before = docker({"images", "--no-trunc", "--format={{.ID}}", "shared:1"});
  const std::array archives = {make_image("alice", "shared:1"), make_image("bob", "shared:1")};
  std::vector<Process> clients;
  for (const std::string user : {"alice", "bob"}) {
    clients.emplace_back(
        Command{{"bobbin", "run", "--user", user, "--resource", "own=" + scratch(user + ".tar#image"),
                 "--env", "YARN_CONTAINER_RUNTIME_DOCKER_IMAGE=shared:1"}});
  }
  EXPECT_EQ(expect_ok(clients[0].finish()) + expect_ok(clients[1].finish()), "alice\nbob\n");
  EXPECT_EQ(docker({"images", "--no-trunc", "--format={{.ID}}", "shared:1"}), before);
  const std::string alices = split(expect_ok(prepare(archives[0]))).at(0);
  const Outcome borrowed = cli({"run", "--user", "bob", "--image", alices});
  expect_exit(borrowed, 155);
  EXPECT_CONTAINS(borrowed.err, "no archive of user 'bob'");
  shell("mkdir x; tar xf alice.tar -C x; : >x/layer/layer.tar; tar cf hollow.tar -C x .");
  expect_exit(cli({"run", "--user", "bob", "--resource", "own=" + scratch("hollow.tar#image")}), 155);
  expect_exit(cli({"run", "--user", "bob", "--image", alices}), 155);

  // What the engine had before is not Bobbin's to prune, and one that is held for a launch is spared.
  EXPECT_EQ(expect_ok(prepare(scratch("operators.tar"))), before);
  expect_ok(prepare(archives[0]));
  EXPECT_EQ(loads(), 4);
  EVENTUALLY_EQ(list_directory(state_path("helper")), Words{});
  expect_ok(cli({"images", "prune"}));
  EXPECT_EQ(all_images(), sorted({split(before).at(0) + " shared:1", alices + " <none>:<none>"}));
  for (const Json& image : images()) EXPECT_EQ(image["loaded"].flag(), image["id"].text() == alices);
  docker({"rmi", "shared:1", alices});
}

VM_SOAK_TEST(docker_images, archives_of_docker_and_podman_are_loaded_however_they_are_compressed) {
  use_docker();
  for (const std::string who : {"one", "two"}) docker({"load", "-i", make_image(who, who + ":latest")});
  const std::string podman =
      "podman --root $PWD/podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none ";
  shell(
      "docker save one two | zstd -1 > both.zst; docker rmi one two; mkdir oci; tar xf both.zst -C oci; rm "
      "oci/manifest.json; tar cf oci.tar -C oci .");
  EXPECT_EQ(expect_ok(run_job({}, from_archive(scratch("both.zst"), {"--image", "docker.io/library/two"}))),
            "two\n");
  expect_unprepared(from_archive(scratch("both.zst")), "several images (one:latest, two:latest)");
  EXPECT_EQ(expect_ok(prepare(scratch("oci.tar"), {"--image", "one"})),
            expect_ok(prepare(scratch("one.tar"))));
  EXPECT_EQ(loads(), 2);
  for (const std::string who : {"three", "four"}) shell(podman + "load -qi " + make_image(who, who + ":1"));
  shell(podman + "save -q three:1 | gzip -1 > three.gz; " + podman +
        "save -q --format oci-archive four:1 | xz -0 > four.xz");
  expect_ok(prepare(scratch("three.gz"), {"--image", "three:1"}));
  EXPECT_EQ(expect_ok(run_job({}, from_archive(scratch("four.xz"), {"--image", "four:1"}))), "four\n");
  for (const auto& line : all_images()) EXPECT(line.ends_with("<none>:<none>"));
}

VM_TEST(docker_images, fifty_containers_cause_one_load_that_does_not_wait_for_other_downloads) {
  use_docker();
  configure_bobbin("localize.timeout.ms=600000");
  WebServer web;
  const std::string slow = web.handle(
      "/slow", [](const Exchange& asked) { asked.serve("slow", "1", 1), asked.wait_for_hang_up(); });
  const Words options = from_archive(make_image("wanted"), {"--resource", "other=" + slow});
  const long engine = std::stol(read_file("/run/docker.pid"));
  kill(static_cast<pid_t>(engine), SIGSTOP);
  for (int index = 0; index < 50; ++index) start("job" + std::to_string(index), {"true"}, options);
  EVENTUALLY(contains(expect_ok(cli({"status", "job49"})), "the engine to load its image"));
  kill(static_cast<pid_t>(engine), SIGCONT);
  EVENTUALLY(!status_of("job49").has("waiting_for") && !status_of("job0").has("waiting_for"));
  EXPECT_EQ(state_of("job49"), "LOCALIZING");
  EXPECT_EQ(loads(), 1);
  EXPECT_LACKS(expect_ok(cli({"images", "prune", "--json"})), "\"in_use\": true");
  EXPECT_EQ(images().size(), 1);
  expect_ok(cli(Words{"rm", "-f"} + listed_ids()));
}

VM_TEST(docker_images, a_bad_archive_and_a_full_disk_give_155_and_leave_nothing) {
  use_docker();
  const std::string good = make_image("unloaded");
  const Words before = all_images();
  shell(
      "head -c 500000 unloaded.tar > cut.tar; tar cf plain.tar engine-calls unloaded.tar 2>/dev/null || "
      "true; mkdir x; tar xf unloaded.tar -C x; "
      "mkdir y; touch y/else; tar cf x/layer/layer.tar -C y .; tar cf swapped.tar -C x .; install -m 600 "
      "unloaded.tar roots.tar");
  expect_unprepared(from_archive(scratch("cut.tar")), "cut short");
  expect_unprepared(from_archive(scratch("plain.tar")), "no image archive");
  expect_unprepared(from_archive(scratch("swapped.tar")), "its layers are not those");
  expect_unprepared(from_archive(scratch("roots.tar")), "Permission denied");
  expect_exit(prepare(scratch("roots.tar")), 155);
  const std::string disk = proc(std::stol(read_file("/run/docker.pid")), "root/run/docker-tmp");
  const Words engines_own = list_directory(disk);
  shell("fallocate -l 199M " + disk + "/filler");
  const Outcome full = run_job({"true"}, from_archive(good));
  shell("rm " + disk + "/filler");
  expect_exit(full, 155);
  EXPECT_CONTAINS(full.err, "no space left on device");
  EXPECT_EQ(all_images(), before);
  EXPECT_EQ(list_directory(disk), engines_own);
}

// It is last, and leaves no engine to weigh on the tests that follow.
VM_TEST(docker_without_engine, one_that_hangs_or_is_down_gives_155) {
  use_docker();
  const Words options = from_archive(make_image("unloaded"));
  const auto engine = static_cast<pid_t>(std::stol(read_file("/run/docker.pid")));
  const auto images = all_images();
  EXPECT_CONTAINS(expect_ok(cli({"doctor"})), "a canary's image was loaded from an archive, and ran");
  EXPECT_EQ(all_images(), images);
  EXPECT_LACKS(read_file(scratch("engine-calls")), "pull");
  configure_bobbin("docker.timeout.ms=3000");
  kill(engine, SIGSTOP);
  const Outcome hung = run_job({"true"}, options);
  kill(engine, SIGCONT);
  kill(engine, SIGTERM);
  expect_exit(hung, 155);
  EXPECT_CONTAINS(hung.err, "did not answer within 3000 ms");
  EVENTUALLY(!is_alive(engine));
  configure_bobbin("docker.timeout.ms=60000");
  expect_unprepared(options, "Cannot connect to the Docker daemon");
  EXPECT_CONTAINS(doctors_report(), "Cannot connect");
}

}  // namespace
}  // namespace bobbin::test
