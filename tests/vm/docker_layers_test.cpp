// Images that come layer by layer, from a registry, or in an upgrade.
#include <algorithm>

#include "tests/system/harness/docker.h"
#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {
namespace {

// A layout in the scratch directory, and a server for it. Each image has the layer `base`, and then one with
// /who.
class Published {
 public:
  Published() { write_file(scratch("base"), pattern(100'000)); }
  Published(const Published&) = delete;
  Published& operator=(const Published&) = delete;
  ~Published() { cli({"images", "prune"}); }

  void add(const std::string& tag, const std::string& who) {
    write_file(scratch("who"), who + "\n");
    expect_ok(
        run({{std::string(kPrefix) + "/tests/make-layout", path(), tag, scratch("base"), scratch("who")}}));
    web_.put("/app/index.json", read_file(path() + "/index.json"));
    for (const std::string& blob : list_directory(path() + "/blobs/sha256"))
      web_.put("/app/blobs/sha256/" + blob, read_file(path() + "/blobs/sha256/" + blob));
  }

  // As a registry that has the image's two documents and none of its layers. Returns the image's name.
  std::string pose_as_registry() {
    const auto blob = [](const Json& descriptor) {
      return read_file(path() + "/blobs/sha256/" + descriptor["digest"].text().substr(7));
    };
    const Json listed = Json::parse(read_file(path() + "/index.json"))["manifests"].items().at(0);
    const std::string manifest = blob(listed);
    web_.put("/v2/", "{}");
    for (const std::string& name : Words{"1", listed["digest"].text()}) {
      web_.handle("/v2/mine/manifests/" + name, [manifest](const Exchange& asked) {
        asked.answer(200, manifest, "Content-Type: application/vnd.oci.image.manifest.v1+json\r\n");
      });
    }
    const Json config = Json::parse(manifest)["config"];
    web_.put("/v2/mine/blobs/" + config["digest"].text(), blob(config));
    return web_.address() + "/mine:1";
  }

  static std::string path() { return scratch("layout"); }
  [[nodiscard]] std::string url() const { return web_.url("/app"); }

  // Since the last call.
  int blobs_fetched() {
    int all = 0;
    for (const std::string& blob : list_directory(path() + "/blobs/sha256"))
      all += web_.gets("/app/blobs/sha256/" + blob);
    return all - std::exchange(fetched_, all);
  }

 private:
  WebServer web_;
  int fetched_ = 0;
};

constexpr int kDocuments = 2;  // a manifest and a configuration

Outcome run_from(const std::string& layout, const std::string& tag, const std::string& user = "alice") {
  return cli({"run", "--user", user, "--image-layout", layout, "--image", tag});
}

size_t loaded_images() {
  const auto images = Json::parse(expect_ok(cli({"images", "--json"}))).items();
  return std::ranges::count_if(images, [](const Json& each) { return each["loaded"].flag(); });
}

VM_TEST(docker_layers, only_the_layers_that_this_user_has_not_brought_are_fetched) {
  use_docker();
  Published layout;
  layout.add("1", "one");
  layout.add("2", "two");
  const size_t left_by_other_tests = loaded_images();
  EXPECT_EQ(expect_ok(run_from(layout.url(), "1")), "one\n");
  EXPECT_EQ(layout.blobs_fetched(), kDocuments + 3);
  EXPECT_EQ(expect_ok(run_from(layout.url() + "/index.json", "2")), "two\n");
  EXPECT_EQ(layout.blobs_fetched(), kDocuments + 1);
  EXPECT_EQ(loaded_images(), left_by_other_tests + 2);

  // Bob may read all that describes the image, but not its largest layer.
  expect_ok(run({{"sh", "-c", "chmod 600 $(ls -S $0/blobs/sha256/* | head -1)", Published::path()}}));
  const Outcome borrowed = run_from(Published::path(), "2", "bob");
  expect_exit(borrowed, 155);
  EXPECT_CONTAINS(borrowed.err, "Permission denied");
  EVENTUALLY_EQ(cache_directories(), Words{});
}

VM_SOAK_TEST(docker_layers, a_registry_that_only_names_anothers_layers_gets_its_user_nothing) {
  use_docker();
  Published layout;
  layout.add("1", "secret");
  EXPECT_EQ(expect_ok(run_from(layout.path(), "1")), "secret\n");
  const std::string image = layout.pose_as_registry();
  for (int time = 0; time < 2; ++time) {
    expect_failure(cli({"run", "--user", "bob", "--image", image}), 155, {"only another user has brought"});
    stop_daemon();
  }
  docker({"rmi", image});
}

VM_SOAK_TEST(docker_layers, public_ones_are_shared_and_those_that_the_engine_has_lost_are_fetched_again) {
  use_docker();
  Published layout;
  layout.add("1", "one");
  expect_ok(run_from(layout.url() + "#public", "1"));
  layout.blobs_fetched();
  layout.add("1", "two");
  EXPECT_EQ(expect_ok(run_from(layout.url() + "#public", "1", "bob")), "two\n");
  EXPECT_EQ(layout.blobs_fetched(), kDocuments + 1);
  EXPECT_EQ(split(expect_ok(cli({"cache", "attributes"}))).size(), 1);
  EVENTUALLY_EQ(docker({"ps", "--all", "--quiet"}), "");
  docker({"image", "prune", "--all", "--force"});
  EXPECT_EQ(expect_ok(run_from(layout.url() + "#public", "1")), "two\n");
}

VM_SOAK_TEST(docker_layers, the_least_recently_used_image_goes_when_they_take_too_much_room) {
  use_docker();
  Published layout;
  for (const char* who : {"one", "two", "three"}) layout.add(who, who);
  const auto load = [&](const char* tag) {
    return split(expect_ok(cli({"prepare", "--nodemanager", "c1", "--user", "alice", "--image-layout",
                                Published::path(), "--image", tag})))
        .at(0);
  };
  const std::string one = load("one");
  const long size = Json::parse(expect_ok(cli({"images", "--json"}))).items().at(0)["bytes"].number();
  configure_bobbin("docker.images.size=" + std::to_string(size * 5 / 2));
  const std::string two = load("two");
  load("one");
  load("three");
  EVENTUALLY_EQ(loaded_images(), 2);
  EXPECT_CONTAINS(docker({"images", "--all", "--no-trunc"}), one);
  EXPECT_LACKS(docker({"images", "--all", "--no-trunc"}), two);
}

VM_SOAK_TEST(docker_layers, an_upgrade_changes_the_image_and_a_rollback_returns_to_the_former) {
  use_docker();
  Published layout;
  layout.add("1", "one");
  layout.add("2", "two");
  const Words command = {"sh", "-c", "cat /who; exec sleep 1000"};
  start("layered", command, {"--image-layout", layout.url(), "--image", "1"});
  start("shipped", command, {"--resource", "app=" + make_image("one") + "#image"});
  for (const char* id : {"layered", "shipped"}) EVENTUALLY_EQ(stdout_of(id), "one\n");
  expect_refusal(cli({"upgrade", "layered", "--image", "3"}), {"is called '3'"});
  expect_ok(cli({"upgrade", "layered", "--image", "2"}));
  expect_ok(localize("shipped", {"app=" + make_image("two") + "#image"}));
  expect_ok(cli({"upgrade", "shipped"}));
  expect_ok(cli({"images", "prune"}));
  stop_daemon();
  for (const char* id : {"layered", "shipped"}) {
    EVENTUALLY_EQ(stdout_of(id), "one\ntwo\n");
    expect_ok(cli({"rollback", id}));
    EVENTUALLY_EQ(stdout_of(id), "one\ntwo\none\n");
    expect_ok(cli({"rm", "-f", id}));
  }
}

constexpr const char* kRegistry = R"(
version: 0.1
log: {level: error}
storage: {filesystem: {rootdirectory: /var/opt/scratch/registry}}
http: {addr: "127.0.0.1:5000"}
auth: {htpasswd: {realm: lab, path: /var/opt/scratch/passwords}}
)";

Outcome launch_private(const std::string& user, int number, const std::string& login) {
  YarnContainer container("", number);
  container.user = user;
  const std::string config =
      write_private("config.json", R"({"credsStore":"evil","credHelpers":{"127.0.0.1:5000":"evil"},)"
                                   R"("auths":{"http://127.0.0.1:5000/v2/":{"auth":")" +
                                       login + R"("}}})");
  Words arguments = container.arguments();
  for (const size_t index : {3, 4, 5}) {  // Each user has an application of their own.
    for (size_t at = 0; user == "bob" && (at = arguments[index].find("0_0001", at)) != std::string::npos;)
      arguments[index].replace(at, 6, "0_0002");
  }
  arguments[2] = "4";
  arguments.back() = write_private("docker." + std::to_string(number),
                                   "[docker-command-execution]\ndocker-command=run\nname=" + arguments[4] +
                                       "\nimage=127.0.0.1:5000/private\nuser=" + user +
                                       "\ndocker-config=" + config.substr(0, config.rfind('/')) + "\n");
  arguments[0] = arguments[1] = user;
  arguments[5].replace(arguments[5].find("alice"), 5, user);
  return run(executor(arguments));
}

VM_SOAK_TEST(docker_registry, what_one_users_credentials_have_pulled_is_not_anothers_to_run) {
  use_docker("docker.trusted.registries=127.0.0.1:5000");
  write_file("/usr/bin/docker-credential-evil", "#!/bin/sh\ntouch " + scratch("ran") + "\n", 0755);
  write_file(scratch("registry.yml"), kRegistry);
  write_file(
      scratch("passwords"),
      "alice:" + expect_ok(run({{"perl", "-e", R"(print crypt("secret", q($2b$04$) . "a" x 21 . "e"))"}})));
  const Process registry({{"docker-registry", "serve", scratch("registry.yml")}});
  const std::string login = "YWxpY2U6c2VjcmV0";
  make_directory(scratch("pusher"));
  write_file(scratch("pusher/config.json"), R"({"auths":{"127.0.0.1:5000":{"auth":")" + login + R"("}}})");
  docker({"load", "-i", make_image("private", "127.0.0.1:5000/private:latest")});
  EVENTUALLY_EQ(run({{"docker", "--config", scratch("pusher"), "push", "127.0.0.1:5000/private"}}).status, 0);
  docker({"rmi", "127.0.0.1:5000/private"});

  expect_failure(launch_private("alice", 1, "YWxpY2U6d3Jvbmc="), 155, {"with the job's credentials"});
  EXPECT_EQ(expect_ok(launch_private("alice", 2, login)), "private\n");
  stop_daemon();
  expect_failure(launch_private("bob", 3, ""), 155, {"docker pull"});
  expect_exit(cli({"run", "--user", "bob", "--image", "127.0.0.1:5000/private:latest"}), 155);
  EXPECT_EQ(expect_ok(launch_private("bob", 4, login)), "private\n");
  EXPECT(!exists(scratch("ran")));
  EXPECT_LACKS(read_file(state_path("audit/audit.log")), login);
  EVENTUALLY_EQ(run({{"docker", "rmi", "127.0.0.1:5000/private"}}).status, 0);
}

}  // namespace
}  // namespace bobbin::test
