// Whether Docker containers run. The canary brings its own image, so nothing is pulled.
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/paths.h"
#include "executor/admin/doctor/canary.h"
#include "executor/api/nodemanager.h"
#include "executor/archives/digest.h"
#include "executor/archives/tar_writer.h"

namespace bobbin::admin {
namespace {

constexpr const char* kDocker = "docker";
constexpr auto kEngineLimit = std::chrono::seconds(30);
constexpr size_t kMaxProgramBytes = 256 << 20;

constexpr int kRemovalTries = 50;

struct CanaryImage {
  std::string archive;
  std::string id;
};

Result<std::string> tar_of(const std::vector<std::pair<std::string, std::string>>& files) {
  const Fd archive = TRY(make_memory_file());
  TarWriter writer;
  TRY(writer.open(archive.get()));
  for (const auto& [name, content] : files) TRY(writer.add(name, content));
  TRY(writer.close());
  TRY(check(lseek(archive.get(), 0, SEEK_SET), "lseek"));
  return read_all(archive, 2 * kMaxProgramBytes);
}

std::string docker_architecture() {
  utsname system{};
  uname(&system);
  const std::string machine = system.machine;
  return machine == "x86_64" ? "amd64" : machine == "aarch64" ? "arm64" : machine;
}

// Its one file is `bobbin`, which is static.
Result<CanaryImage> make_image() {
  const std::string program =
      TRY(read_all(TRY(open_path(paths::program("bobbin"), O_RDONLY)), kMaxProgramBytes));
  const std::string layer = TRY(tar_of({{"canary", program}}));
  const std::string config =
      text(R"({"architecture":")", docker_architecture(),
           R"(","os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":["sha256:)",
           TRY(sha256_of(layer)), R"("]}})");
  const std::string manifest =
      R"([{"Config":"config.json","RepoTags":["bobbin-doctor:canary"],"Layers":["layer.tar"]}])";
  const std::string id = "sha256:" + TRY(sha256_of(config));
  std::string archive =
      TRY(tar_of({{"layer.tar", layer}, {"config.json", config}, {"manifest.json", manifest}}));
  return CanaryImage{std::move(archive), id};
}

// The engine has the container for a moment after its end.
Result<> remove_image(client::Client& daemon, const std::string& id) {
  for (int tries = 1;; ++tries) {
    const auto removed = daemon.call<api::OutputReply>(api::nodemanager_method("Docker"),
                                                       api::DockerParameters{DockerVerb::kRemoveImage, id});
    if (removed || tries == kRemovalTries || removed.error().message.find("conflict") == std::string::npos)
      return removed.map([](const api::OutputReply& /*said*/) {});
    usleep(200'000);
  }
}

Result<Findings> docker_canary(const Node& node, const std::string& user) {
  const CanaryImage image = TRY(make_image());
  Canary canary(node, user, {"/canary", "--version"});
  const std::string archive = text(paths::run_directory(), "/", canary.id(), ".tar");
  canary.spec().isolation = Isolation::kDocker;
  canary.spec().resources = {{"canary.tar", archive + "#image&application"}};
  const auto said =
      open_path(archive, O_WRONLY | O_CREAT | O_EXCL, 0644)
          .and_then([&](const Fd& file) { return context(write_all(file.get(), image.archive), archive); })
          .and_then([&] { return canary.run(); });
  unlink(archive.c_str());
  const auto removed = remove_image(canary.daemon(), canary.latest().image.value_or(image.id));
  if (TRY(Result<std::string>(said)).find(paths::kVersion) == std::string::npos)
    return fail("it printed ", quote(*said));
  Findings findings = {{kDocker, Status::kOk, "a canary's image was loaded from an archive, and ran"}};
  if (!removed)
    findings.push_back({kDocker, Status::kWarn,
                        "the canary's image is still in the engine: " + removed.error().message,
                        fix::bobbin("images prune")});
  return findings;
}

// Other jobs run without the engine, so its absence is no failure of the node's.
Finding check_engine(const Node& node) {
  const auto images = as_service<uint64_t>(
      node, {kDocker, "the engine is asked for its images", kEngineLimit}, []() -> Result<uint64_t> {
        return TRY(client::Client().call<api::ImagesReply>("ListImages", api::Nothing{})).images.size();
      });
  if (images) return {kDocker, Status::kOk, text("the engine answers, and holds ", *images, " images")};
  if (failed_with(images, ETIMEDOUT))
    return {kDocker, Status::kWarn,
            text("the engine gives ", images.error().message,
                 ": `systemctl restart docker` would stop its containers, unless it has live-restore")};
  return {kDocker, Status::kWarn, images.error().message, "systemctl start docker"};
}

}  // namespace

// The engine's finding comes first.
Findings check_docker(const Node& node) {
  if (!node.config.has_docker() || !client::is_manager()) return {};
  if (const auto installed = check_installed(Module::kDocker); !installed)
    return {{kDocker, Status::kWarn, installed.error().message, command_to_reinstall("bobbin-docker")}};
  Findings findings = {check_engine(node)};
  for (const char* waiver : {"docker.privileged-containers.enabled", "docker.service-mode.enabled"}) {
    if (node.config.enabled(kDockerSection, waiver))
      findings.push_back(
          {kDocker, Status::kWarn, text(waiver, " is on, so the service account can become root")});
  }
  return findings;
}

Findings try_docker(const Node& node, const std::string& user) {
  if (!node.config.has_docker()) return {skipped(kDocker, "module.enabled is off in [docker]")};
  return findings_of(node,
                     {kDocker, "a canary's image is loaded and run", 4 * kEngineLimit, Alone::kFinishes},
                     [&] { return docker_canary(node, user); });
}

}  // namespace bobbin::admin
