#include "tests/system/harness/docker.h"

#include <algorithm>

namespace bobbin::test {

void use_docker(const std::string& lines) {
  const std::string binary = std::string(kPrefix) + "/logging-docker";
  write_file(binary,
             "#!/bin/sh\necho \"$1\" >>" + scratch("engine-calls") + "\nexec /usr/bin/docker \"$@\"\n", 0755);
  replace_config(read_file(kConfig) + "\n[docker]\nmodule.enabled=true\ndocker.binary=" + binary + "\n" +
                 lines + "\n");
  if (exists("/run/docker.pid")) return;
  EXPECT_EQ(expect_ok(run({{"env", "BOBBIN_TEST_VM=1", std::string(kPrefix) + "/tests/start-docker"}})),
            exists("/run/systemd/system") && !exists("/sys/fs/cgroup/memory") ? "systemd\n" : "cgroupfs\n");
}

std::string docker(const Words& arguments) { return expect_ok(run({Words{"docker"} + arguments})); }

Words engine_calls() { return split(read_file(scratch("engine-calls"))); }

std::string make_image(const std::string& who, const std::string& tag, const Words& files) {
  std::string archive = scratch(who + ".tar");
  expect_ok(run({Words{std::string(kPrefix) + "/tests/make-image", archive, tag, who} + files}));
  return archive;
}

Words from_archive(const std::string& url, const Words& more) {
  return Words{"--resource", "image.tar=" + url, "--image-file", ".*\\.tar"} + more;
}

}  // namespace bobbin::test
