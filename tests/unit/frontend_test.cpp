#include "executor/frontend/description.h"
#include "executor/frontend/exit_codes.h"
#include "executor/frontend/forms.h"
#include "executor/frontend/layout.h"
#include "executor/json/value.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using namespace frontend;  // NOLINT(google-build-using-namespace)

constexpr std::string_view kLaunch =
    "nobody alice 1 app container_1_2_3_4 /b/usercache/alice/appcache/app/container_1_2_3_4 /s /t ";

Result<Form> parse(std::string_view line) { return parse_form(split(line, ' ')); }

Launch launch(std::string_view rest) { return std::get<Launch>(ok(parse(text(kLaunch, rest)))); }

Strings paths_of(const auto& planned, auto wanted) {
  Strings paths;
  for (const auto& each : planned) {
    if (wanted(each)) paths.push_back(each.path);
  }
  return paths;
}

TEST(frontend, reads_the_launch_of_every_hadoop_version) {
  for (const char* transport : {"", "--http", "--https /k /r"}) {
    const Launch form = launch(text(transport, " /p /a//%/b%/a /logs cgroups=none"));
    EXPECT_EQ(form.application.run_as + " " + form.application.submitter + " " + form.pid_file,
              "nobody alice /p");
    EXPECT_EQ(form.application.local_dirs, Strings{"/a", "/b"});
    EXPECT_EQ(form.since_3_3, *transport != '\0');
    EXPECT_EQ(plan_layout(form).sources.size(), contains(std::string_view(transport), 'k') ? 4 : 2);
  }
}

TEST(frontend, names_each_cgroup_once_whichever_file_hadoop_gives) {
  EXPECT_EQ(
      launch("/p /a /l cgroups=/cpu,cpuacct/y/c/tasks%none%/v2/c/cgroup.procs%/v2/c/cgroup.procs").cgroups,
      Strings{"/cpu,cpuacct/y/c", "/v2/c"});
}

TEST(frontend, knows_a_yarn_container_id) {
  auto check_id = [](const char* id) { return parse(text("--module-gpu --container_id ", id)); };
  for (const char* id : {"container_1700000000000_0001_01_000001", "container_e17_1_2_3_4"}) ok(check_id(id));
  for (const char* id : {"container_1_2_3", "container_e_1_2_3_4", "container_1_2_3_4_5",
                         "container_1_2__3_4", "container_1_2_3_-4", "container_1_2_3_4/..", "job_1_2_3_4"})
    EXPECT_EQ(exit_code_of(error_of(check_id(id))), 43);
}

TEST(frontend, only_the_disks_of_the_work_directory_and_of_the_scripts_log_are_needed) {
  Launch form = launch("--http /p /a /l1%/l2 cgroups=none");
  put_needed_disks_first(form, "export PRELAUNCH_OUT=\"/l2/app/container_1_2_3_4/prelaunch.out\"\n");
  const api::NodeManagerLaunch planned = plan_layout(form).launch;
  EXPECT_EQ(paths_of(planned.given_directories, [](auto& each) { return each.required; }),
            Strings{"/b/usercache/alice", "/l2/app"});
  EXPECT_EQ(paths_of(planned.directories, [](auto& each) { return each.failure_status == 0; }),
            Strings{"/a/usercache/alice/appcache", "/a/usercache/alice/appcache/app",
                    "/a/usercache/alice/appcache/app/container_1_2_3_4", "/l1/app/container_1_2_3_4"});
  EXPECT_EQ(planned.log_dir, "/l2/app/container_1_2_3_4");
}

TEST(frontend, finds_the_links_of_a_launch_script) {
  Strings found;
  for (const auto& link :
       links_in("echo \"a\" \"b\"\nln -sf \"/old\" \"job.jar\"\nln -sf -- \"/new x\" \"lib/my jar\"\nln "
                "-sf \"a\" \""))
    found.push_back(link.name + " -> " + link.url);
  EXPECT_EQ(found, Strings{"job.jar -> /old", "lib/my jar -> /new x"});
}

TEST(frontend, no_ending_marks_a_node_unhealthy_but_a_true_failure_to_prepare_on_hadoop_2) {
  api::Container container;
  for (container.exit_status = 0; container.exit_status <= 255; ++container.exit_status) {
    const int status = container.exit_status;
    const Note note(text(status));
    container.started_at = "now";
    EXPECT_EQ(ending_of(container).status,
              contains(std::array{22, 24, 33, 34, 35, 36, 37}, status) ? 1 : status);
    container.started_at.reset();
    const int masked = status == 22 || status == 24 ? 1 : status;
    EXPECT_EQ(ending_of(container).status, status == 126 || status == 127 ? 7 : masked);
  }
}

TEST(frontend, a_description_sets_only_what_the_daemon_would_accept) {
  api::Spec spec;
  ok(apply_description(
      R"({"version":1,"memory_bytes":-1,"vcores":0,"environment":{"BOBBIN_MOVABLE":"0"},"later":1})", spec));
  EXPECT(!spec.limits.memory_bytes && !spec.limits.cpus && !spec.isolation);
  ok(apply_description(R"({"version":1,"vcores":2,"environment":{"BOBBIN_MOVABLE":"1"}})", spec));
  EXPECT(spec.limits.cpus == 2.0 && spec.isolation == Isolation::kMovable && spec.environment.empty());
  EXPECT_CONTAINS(error_of(apply_description(R"({"version":2})", spec)).message, "version is 2");
  EXPECT_CONTAINS(error_of(apply_description(R"({"version":1,"execution_type":"X"})", spec)).message,
                  "execution_type");
}

TEST(frontend, a_damaged_call_is_read_or_refused_with_a_code_that_leaves_the_node_healthy) {
  const Strings calls = {text(kLaunch, "--https /k /r /p /a%/b /l cgroups=/c/tasks"),
                         "a a 0 app container_1_2_3_4 /t /a /l java -x",
                         "a a 2 17 15",
                         "a a 3 x /a /b",
                         "--mount-cgroups yarn cpu,cpuacct=/c",
                         "--module-devices --container_id container_1_2_3_4 --excluded_devices c-1:5-rwm"};
  Random random(3);
  for (int round = 0; round < 5000; ++round) {
    const std::string line = random.mutated(calls[random.below(calls.size())]);
    const Note note(test::quote(line));
    if (const auto form = parse(line); !form)
      EXPECT(contains(std::array{1, 3, 27, 32, 43, 255}, exit_code_of(form.error())));
  }
}

}  // namespace
}  // namespace bobbin::test
