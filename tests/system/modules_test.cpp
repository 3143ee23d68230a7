// Root's programs that are not setuid.
#include <unistd.h>

#include "tests/system/harness/direct_helper.h"

namespace bobbin::test::direct {
namespace {

// Puts a program back when the test ends.
class Replaced {
 public:
  explicit Replaced(const std::string& name) : path_(program_path(name)) {
    must(rename(path_.c_str(), (path_ + ".true").c_str()), "rename");
  }
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;
  ~Replaced() { (void)rename((path_ + ".true").c_str(), path_.c_str()); }

  void copy_from(const std::string& program, mode_t mode) const {
    write_file(path_, read_file(program), mode);
  }
  void copy_true(mode_t mode) const { copy_from(path_ + ".true", mode); }

 private:
  std::string path_;
};

TEST(modules, none_is_setuid_and_only_root_can_execute_one) {
  for (const char* name : names_of(Module{})) {
    if (name == name_of(Module::kCore)) continue;
    const std::string program = program_path(text("module-", name));
    EXPECT_EQ(expect_ok(run({{"stat", "-c", "%u %a", program}})), "0 700\n");
    EXPECT_CONTAINS(run({{program}}).err, "only bobbin-helper starts this program");
  }
}

HOST_TEST(modules, the_setuid_program_links_no_library_that_only_a_module_needs) {
  const std::string libraries = expect_ok(run({{"readelf", "--dynamic", kHelper}}));
  EXPECT_CONTAINS(libraries, "libcap");
  for (const char* library : {"libcrypto", "libnftables", "libseccomp", "libzstd"})
    EXPECT_LACKS(libraries, library);
}

HOST_TEST(modules, one_that_is_absent_or_not_roots_does_not_run) {
  const Helper helper;
  const op::Launch movable = launch_as("alice", Isolation::kMovable);
  const Replaced module("module-movable");
  EXPECT_CONTAINS(helper.launch(movable), "bobbin-module-movable is not installed");
  EXPECT_EQ(helper.launch(launch_as("alice")), kAccepted);
  EXPECT_CONTAINS(run_job({"true"}, {"--movable"}).err, "is not installed");
  module.copy_true(0700);
  EXPECT_EQ(helper.launch(movable), kAccepted);
  must(chown(program_path("module-movable").c_str(), uid_of(kServiceUser), 0), "chown");
  EXPECT_CONTAINS(helper.launch(movable), "only root may be able to change it");
}

HOST_TEST(modules, a_job_goes_on_when_what_is_asked_of_it_needs_one_that_is_absent) {
  start("job", {"sleep", "infinity"}, {"--movable"});
  const Replaced movable("module-movable");
  const Replaced checkpoint("module-checkpoint");
  expect_refusal(cli({"upgrade", "job", "--", "true"}), {"bobbin-module-movable is not installed"});
  expect_refusal(cli({"checkpoint", "job"}), {"checkpoint job"});
  EXPECT_EQ(state_of("job"), "RUNNING");
}

HOST_TEST(modules, a_part_that_is_not_installed_is_named_when_it_is_asked_for) {
  const Replaced checkpoint("module-checkpoint");
  const Replaced docker("module-docker");
  const Replaced service("service");
  expect_ok(cli({"setup"}));
  expect_ok(run_job({"true"}));
  expect_refusal(cli({"setup", "--checkpoints"}), {"bobbin-module-checkpoint, which is not installed"});
  expect_refusal(run_job({}, {"--service"}), {"bobbin-mpi"});
  configure("feature.docker.enabled=true");
  EXPECT_CONTAINS(run_job({"true"}, {"--image", "app"}).err, "bobbin-module-docker is not installed");
  EXPECT_CONTAINS(cli({"doctor", "--quick"}).out, "bobbin-module-docker, which is not installed");
}

HOST_TEST(modules, the_doctor_speaks_apt_or_dnf_as_the_host_does) {
  configure_bobbin("checkpoint.enabled=true\ncheckpoint.criu=/usr/bin/true");
  expect_ok(cli({"setup"}));
  EXPECT_CONTAINS(cli({"doctor", "--quick"}).out, "apt-get install --reinstall criu");
  must(rename("/etc/debian_version", "/etc/set_aside"), "rename");
  const std::string report = cli({"doctor", "--quick"}).out;
  must(rename("/etc/set_aside", "/etc/debian_version"), "rename");
  EXPECT_CONTAINS(report, "dnf install criu");
}

HOST_TEST(modules, a_running_helper_keeps_the_ones_that_it_started_with) {
  const Helper helper;
  const Replaced module("module-movable");
  module.copy_from("/bin/false", 0700);
  EXPECT_EQ(helper.launch(launch_as("alice", Isolation::kMovable)), kAccepted);
}

TEST(modules, a_request_beyond_the_table_or_cut_short_gets_an_error) {
  const Helper helper;
  std::string request = encoded(op::Reclaim{id_of("ghost")});
  EXPECT_CONTAINS(helper.send(request), "no record");
  EXPECT_CONTAINS(helper.send(request + "x"), "malformed");
  EXPECT_CONTAINS(helper.send(request.substr(0, request.size() - 1)), "malformed");
  request[Heading::kBytes - 1] = static_cast<char>(op::kRights.size());
  EXPECT_CONTAINS(helper.send(request), "malformed");
  helper.expect_still_serving();
}

// Its stand-in runs the configuration's first line, and what it prints comes back as the error.
HOST_TEST(modules, the_filter_is_compiled_without_privilege) {
  const Replaced compiler("filter");
  compiler.copy_from("/bin/dash", 0700);
  replace_config("x=1 /bin/grep CapPrm /proc/self/status; exit 1\n" + read_file(kConfig));
  EXPECT_CONTAINS(Helper().greeting(), "0000000000000000");
}

}  // namespace
}  // namespace bobbin::test::direct
