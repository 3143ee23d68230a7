// bench [NAME]: runs the benchmarks whose names contain NAME. Fails if one cannot run, not if it is slow.
#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "tests/bench/support/bench.h"
#include "tests/bench/support/node.h"

namespace bobbin::bench {
namespace {

std::map<std::string_view, Body>& benchmarks() {
  static std::map<std::string_view, Body> all;
  return all;
}

void describe_machine() {
  utsname kernel{};
  double load = 0;
  uname(&kernel);
  getloadavg(&load, 1);
  fmt::print("Linux {}, {} CPUs, load average {:.2f}\n", kernel.release, sysconf(_SC_NPROCESSORS_ONLN), load);
}

Result<> run_on_fresh_daemon(Body body) {
  TRY(cli({"daemon", "start"}));
  TRY(body());
  return cli({"daemon", "stop"});
}

Result<> run_matching(std::string_view wanted) {
  if (sandbox_cgroup().empty()) return fail("this runs inside tests/lab/sandbox: use 'sudo make bench'");
  describe_machine();
  std::vector<std::string> passed_over;
  for (const auto& [name, body] : benchmarks()) {
    if (name.find(wanted) == std::string_view::npos) {
      passed_over.emplace_back(name);
    } else {
      TRY(context(run_on_fresh_daemon(body), name));
    }
  }
  if (passed_over.size() < benchmarks().size()) return {};
  return fail("no benchmark matches ", quote(wanted), "; there are: ", join(passed_over, ", "));
}

}  // namespace

bool add_benchmark(const char* name, Body body) noexcept { return benchmarks().emplace(name, body).second; }

}  // namespace bobbin::bench

int main(int argc, char** argv) try {
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const auto result = bobbin::bench::run_matching(argc > 1 ? argv[1] : "");
  if (!result) fmt::print(stderr, "bench: {}\n", result.error().message);
  return result ? 0 : 1;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}
