#include "tests/system/harness/runc.h"

namespace bobbin::test {
namespace {

std::string quoted(const std::string& word) { return "\"" + word + "\""; }

}  // namespace

Words use_runc(const std::string& lines) {
  replace_config(read_file(kConfig) + "\n[runc]\nmodule.enabled=true\nrunc.allowed.rw-mounts=" +
                 local_dir(2) + "\n" + lines + "\n");
  expect_ok(run({{std::string(kPrefix) + "/tests/make-squashfs", scratch("")}}));
  return {scratch("lower.sqsh"), scratch("upper.sqsh")};
}

std::string runc_mount(const std::string& source, const std::string& target, const std::string& mode) {
  return R"(,{"type":"bind","source":)" + quoted(source) + R"(,"destination":)" + quoted(target) +
         R"(,"options":[)" + quoted(mode) + R"(,"rbind","rprivate"]})";
}

Command runc_launch(const YarnContainer& container, const Words& layers, const std::string& mounts,
                    const std::string& linux) {
  std::string listed;
  for (const std::string& each : layers)
    listed += (listed.empty() ? "" : ",") +
              (R"({"mediaType":"application/vnd.squashfs","path":)" + quoted(each)) + "}";
  const std::string all_mounts =
      runc_mount(container.work_dir + "/private_slash_tmp", "/tmp", "rw").substr(1) +
      runc_mount(application_cache(2), application_cache(2), "rw") + mounts;
  const std::string file =
      R"({"version":"0.1","runAsUser":"alice","username":"alice","containerId":)" + quoted(container.id) +
      R"(,"applicationId":)" + quoted(kApplication) + R"(,"pidFile":)" + quoted(container.pid_file) +
      R"(,"containerScriptPath":)" + quoted(container.script_file) + R"(,"containerCredentialsPath":)" +
      quoted(container.tokens_file) + R"(,"localDirs":[)" + quoted(local_dir(1)) + "," +
      quoted(local_dir(2)) + R"(],"logDirs":[)" + quoted(log_root()) + R"(],"layers":[)" + listed +
      R"(],"reapLayerKeepCount":100,"ociRuntimeConfig":{"mounts":[)" + all_mounts + R"(],"process":{"cwd":)" +
      quoted(container.work_dir) + R"(,"env":["PATH=/bin","FROM_IMAGE=yes"],"args":["bash",)" +
      quoted(container.work_dir + "/launch_container.sh") + R"(]},"linux":{)" + linux + "}}}";
  return executor({"--run-runc-container", write_private("runc-config.json", file)});
}

ShapedCard::ShapedCard() {
  configure("feature.tc.enabled=true");
  expect_ok(run({{"ip", "link", "add", "lab0", "type", "veth", "peer", "name", "lab1"}}));
}

ShapedCard::~ShapedCard() { run({{"ip", "link", "delete", "lab0"}}); }

}  // namespace bobbin::test
