// Loading an image, and hearing of a Docker container's exit. An engine runs only in the VM.
#include <unistd.h>

#include <cstdlib>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

constexpr const char* kDocker = "/usr/bin/docker";
constexpr int kRounds = 3;

Result<> shell(const std::string& script) {
  return run({"/bin/sh", "-ec", "export BOBBIN_TEST_VM=1 PATH=$PATH:/usr/sbin; " + script});
}

Result<std::string> make_image(int mebibytes) {
  const std::string archive = text("/tmp/image-", mebibytes, ".tar");
  TRY(shell(text("head -c ", mebibytes, "M /dev/urandom >/tmp/data; /var/opt/bobbin/tests/make-image ",
                 archive, " bench:1 bench /tmp/data")));
  return archive;
}

Words load(const std::string& archive) {
  return {"/var/opt/bobbin/bin/bobbin",
          "prepare",
          "--nodemanager",
          "c1",
          "--user",
          kUser,
          "--image-file",
          "x",
          "x=" + archive};
}

Result<> empty_engine() { return shell("docker images -q | xargs -r docker rmi -f >/dev/null"); }

Result<double> time_first(const Words& command) {
  TRY(empty_engine());
  return timed([&] { return run(command); });
}

Result<double> peak_mib(const std::string& archive) {
  TRY(empty_engine());
  const std::string sample = "ps -o rss= -C bobbin-localize";
  TRY(shell(text(join(load(archive), " "), " >/dev/null & while kill -0 $! 2>/dev/null; do ", sample,
                 " || true; done | sort -n | tail -1 >/tmp/peak")));
  return parse_number<int>(trim(TRY(read_file("/tmp/peak")))).value_or(0) / 1024.0;
}

// The job's last act is to write a file, whose time is then compared with that of the client's return.
Result<double> exit_to_report(const std::string& archive) {
  TRY(cli({"run", "-d", "--id", "job", "--user", kUser, "--resource", text("x=", archive, "#image"), "--",
           "sh", "-c", "echo >last"}));
  TRY(cli({"wait", "job"}));
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const timespec last =
      TRY(TRY(open_path("/var/opt/bobbin/var/lib/bobbin/work/job/last", O_PATH)).status()).st_mtim;
  TRY(cli({"rm", "job"}));
  return std::chrono::duration<double, std::milli>(now - std::chrono::seconds(last.tv_sec) -
                                                   std::chrono::nanoseconds(last.tv_nsec))
      .count();
}

// Each round publishes a new top layer over the 155 MiB that the node has. Its blob and the image's documents
// are all that is left to fetch: the other layers are taken out of the layout.
Result<> measure_layers(double full_load) {
  const Words job = {"run", "--user", kUser, "--image-layout", "/tmp/layout", "--", "true"};
  const std::string publish =
      "head -c 5M /dev/urandom >/tmp/top.raw; /var/opt/bobbin/tests/make-layout /tmp/layout 1 /tmp/base.raw "
      "/tmp/top.raw";
  TRY(empty_engine());
  TRY(shell("rm /tmp/image-*.tar /tmp/data; head -c 155M /dev/urandom >/tmp/base.raw; " + publish));
  TRY(cli(job));
  double fetched = 0;
  const auto round = [&]() -> Result<double> {
    TRY(shell("find /tmp/layout/blobs -type f -delete; " + publish +
              "; find /tmp/layout/blobs -type f ! \\( -size -64k -o -size 6M \\) -delete; "
              "cat /tmp/layout/index.json /tmp/layout/blobs/*/* | wc -c >/tmp/left"));
    fetched = parse_number<int>(trim(TRY(read_file("/tmp/left")))).value_or(0) / 1048576.0;
    return timed([&] { return cli(job); });
  };
  const double changed = TRY(race({round}, kRounds, {})).front();
  TRY(shell("docker images -q | head -n 1 >/tmp/image"));
  const Words plain = {
      kDocker, "run", "--rm", "--network=none", std::string(trim(TRY(read_file("/tmp/image")))), "true"};
  const auto same = TRY(race(
      {[&] { return timed([&] { return cli(job); }); }, [&] { return timed([&] { return run(plain); }); }},
      kRounds, {}));
  print_title("Run a job from a layout of 160 MiB whose top 5 MiB have changed");
  print_figure("fetched, at most", fetched, "MiB", ratio(fetched, 5, "that layer", 1.1));
  print_figure("to the job's exit", changed, "ms", ratio(changed, full_load, "docker load", 0.2));
  print_figure("the same with no change", same[0], "ms", ratio(same[0], full_load, "docker load"));
  print_figure("floor: docker run of the loaded image", same[1], "ms",
               ratio(same[1], full_load, "docker load"));
  return {};
}

BENCHMARK(docker) {
  if (std::getenv("BOBBIN_TEST_VM") == nullptr) {
    print_title("Docker is measured in the VM: make bench B=docker");
    return {};
  }
  TRY(
      shell("printf '[docker]\\nmodule.enabled=true\\n' >>/var/opt/bobbin/etc/hadoop/container-executor.cfg; "
            "/var/opt/bobbin/tests/start-docker"));
  const std::string large = TRY(make_image(160));
  const std::string small = TRY(make_image(16));
  const auto first = TRY(race({[&] { return time_first(load(large)); },
                               [&] {
                                 return time_first({kDocker, "load", "-qi", large});
                               }},
                              kRounds, {}));
  const double peak = TRY(peak_mib(large));
  const double repeat =
      TRY(race({[&] { return timed([&] { return run(load(large)); }); }}, kRounds, {})).front();
  print_title(text("Load an image of 160 MiB: medians of ", kRounds));
  print_figure("a first load", first[0], "ms", ratio(first[0], first[1], "docker load", 1.15));
  print_figure("docker load", first[1], "ms");
  print_figure("a repeat", repeat, "ms", ratio(repeat, first[1], "docker load", 0.05));
  print_figure("the rewriter's peak memory", peak, "MiB",
               ratio(peak, TRY(peak_mib(small)), "that for a tenth the size"));
  const double delay = TRY(race({[&] { return exit_to_report(small); }}, kRounds, {})).front();
  print_figure("from a job's exit to its report", delay, "ms");
  return measure_layers(first[1]);
}

}  // namespace
}  // namespace bobbin::bench
