#include "executor/frontend/command_file.h"
#include "helper/docker/policy.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using helper::DockerPolicy;

constexpr const char* kLists =
    "docker.trusted.registries=library,corp.example:5000\ndocker.allowed.networks=host,bridge\ndocker."
    "allowed.capabilities=CHOWN\n"
    "docker.allowed.devices=/dev/null\ndocker.allowed.runtimes=nvidia\ndocker.allowed.ro-mounts=/"
    "data,regex:gpu_.*\n"
    "docker.allowed.rw-mounts=/data/out,/var/opt\n";
constexpr const char* kWaivers =
    "docker.privileged-containers.enabled=true\ndocker.service-mode.enabled=true\ndocker.host-pid-namespace."
    "enabled=true\n"
    "docker.no-new-privileges.enabled=false\n";

std::string loaded() { return "sha256:" + std::string(64, 'a'); }

class Judged {
 public:
  // `lines` are those of a command file.
  Judged(const std::string& image, const std::string& lines, const std::string& settings = "",
         gid_t group = 50)
      : config_(ok(Config::parse(text("[docker]\n", settings, kLists)))),
        options_(ok(ok(frontend::CommandFile::parse(
                           text("[docker-command-execution]\nuser=alice\nimage=", image, "\n", lines)))
                        .options())),
        user_{"alice", "", 1001, 1002, {1002, group}} {}

  // The engine's arguments, or else the refusal.
  std::string verdict() const {
    const DockerPolicy policy(config_, options_, user_,
                              [](const std::string& pattern, const std::string& path) {
                                return Result<bool>(path.starts_with(pattern.substr(0, pattern.find('.'))));
                              });
    auto words = policy.arguments();
    for (const DockerMount& mount : policy.takes_mounts() ? options_.mounts : std::vector<DockerMount>()) {
      if (const auto allowed = policy.check_mount(mount, mount.source); !allowed)
        return "refused: " + allowed.error().message;
      if (words) words->push_back("mount " + mount.source);
    }
    return words ? join(*words, " ") : "refused: " + words.error().message;
  }

 private:
  Config config_;
  DockerOptions options_;
  helper::Account user_;
};

constexpr const char* kPlain =
    "--user=1001:1002 --group-add=1002 --group-add=50 --security-opt=no-new-privileges --cap-drop=ALL "
    "--network=none";

TEST(docker_policy, a_trusted_image_gets_what_is_listed) {
  for (const char* image : {"debian", "corp.example:5000/team/app:1"}) {
    EXPECT_EQ(Judged(image, "").verdict(), kPlain);
    EXPECT_CONTAINS(Judged(image,
                           "cap-add=CHOWN\ndevices=/dev/null:/dev/"
                           "x\nruntime=nvidia\nnet=bridge\nports-mapping=:80,1.2.3.4:80:8\n"
                           "mounts=/data/a:/a:ro,/data/out/b:/b:rw+rslave,gpu_1:/c:ro")
                        .verdict(),
                    "--cap-add=CHOWN --device=/dev/null:/dev/x --runtime=nvidia --network=bridge "
                    "--publish=80 --publish=1.2.3.4:80:8 "
                    "mount /data/a mount /data/out/b mount gpu_1");
  }
}

TEST(docker_policy, whatever_is_not_listed_is_refused) {
  for (const char* line : {"cap-add=SYS_ADMIN",
                           "cap-add=ALL",
                           "devices=/dev/zero:/dev/zero",
                           "devices=/dev/null:/x:rwm",
                           "runtime=other",
                           "net=container:x",
                           "mounts=/data:/a:rw",
                           "mounts=/database:/a:ro",
                           "mounts=/data/outer:/a:rw",
                           "mounts=other:/a:ro",
                           "mounts=/var/opt/bobbin:/a:rw",
                           "mounts=/data:a:ro",
                           "mounts=/data:/a\"b:ro",
                           "tmpfs=/run:exec",
                           "tmpfs=/x/../.bobbin",
                           "mounts=/data:/.bobbin/init:ro",
                           "hostname=-x",
                           "ports-mapping=80:80/x",
                           "pid=host",
                           "privileged=true",
                           "service-mode=true"}) {
    const Note note(line);
    EXPECT(Judged("debian", line).verdict().starts_with("refused: "));
  }
}

TEST(docker_policy, no_waiver_reaches_a_loaded_or_untrusted_image) {
  for (const std::string& image :
       {loaded(), std::string("corp.example:5000x/app"), std::string("other/debian")}) {
    const Note note(image);
    EXPECT_EQ(Judged(image, "cap-add=CHOWN", kWaivers).verdict(), kPlain);
    for (const char* line : {"privileged=true\nuse-entry-point=true", "service-mode=true", "pid=host",
                             "devices=/dev/null:/x", "runtime=nvidia", "ports-mapping=22:22"})
      EXPECT(Judged(image, line, kWaivers, 0).verdict().starts_with("refused: "));
  }
  EXPECT_EQ(Judged("other/debian", "mounts=/data:/a:ro").verdict(), kPlain);
  EXPECT_EQ(Judged(loaded(), "mounts=/data:/a:ro").verdict(), text(kPlain, " mount /data"));
  const std::string trusted = Judged(loaded(), "cap-add=CHOWN\ndevices=/dev/null:/x",
                                     text(kWaivers, "docker.loaded-images.trusted=true\n"))
                                  .verdict();
  EXPECT_CONTAINS(trusted, "no-new-privileges --cap-drop=ALL --device=/dev/null:/x");
}

TEST(docker_policy, privilege_needs_its_setting_the_entry_point_and_a_user_who_has_it_anyway) {
  const std::string asked = "privileged=true\nuse-entry-point=true";
  EXPECT_EQ(Judged("debian", asked, kWaivers, 0).verdict(), "--privileged --cap-drop=ALL --network=none");
  EXPECT_CONTAINS(Judged("debian", asked, kWaivers, 54321).verdict(), "group root or docker");
  EXPECT_CONTAINS(Judged("debian", "privileged=true", kWaivers, 0).verdict(), "entry point");
  EXPECT_CONTAINS(
      Judged("debian", asked, text(kWaivers, "docker.privileged-containers.registries=corp\n"), 0).verdict(),
      "registries");
}

TEST(docker_policy, a_name_cannot_pass_for_an_option_or_for_a_loaded_images_id) {
  EXPECT_EQ(ok(helper::image_reference("aaaaaaaaaaaa")), "aaaaaaaaaaaa:latest");
  EXPECT_EQ(ok(helper::image_reference("corp.example:5000/app")), "corp.example:5000/app:latest");
  EXPECT_EQ(ok(helper::image_reference(loaded())), loaded());
  for (const char* name : {"", "--privileged", "sha256:aaaa", "a b", "moby-dangling@sha256:aaaa",
                           "docker.io/library/moby-dangling"})
    EXPECT(!helper::image_reference(name));
}

TEST(command_file, cuts_no_value_and_refuses_what_it_does_not_understand) {
  using frontend::CommandFile;
  const auto file = ok(CommandFile::parse(
      "[docker-command-execution]\r\n  launch-command=env,A=#1\r\n  ro-mounts=/a:/b\r\n  image=i\n  user=u"));
  EXPECT_EQ(file.list("launch-command"), Strings{"env", "A=#1"});
  EXPECT(ok(file.options()).mounts.at(0).target == "/b" && !ok(file.options()).mounts.at(0).writable);
  for (const char* lines : {"image", "image=i\nimage=j", "user=u", "image=i\nuser=u\npid=container:x",
                            "image=i\nuser=u\nmounts=/a:/b:rw+rshared"})
    EXPECT(!CommandFile::parse(text("[docker-command-execution]\n", lines)).and_then([](const auto& each) {
      return each.options();
    }));
}

}  // namespace
}  // namespace bobbin::test
