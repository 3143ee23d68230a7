#include "tests/fuzz/specs.h"

#include "executor/daemon/plans/admission.h"
#include "tests/fuzz/fuzz.h"

namespace bobbin::fuzz {
namespace {

void check_admitted(const daemon::Container& container) {
  const api::Spec& spec = container.spec;
  must(ContainerId::parse(spec.id.value_or("")));
  must(check_user_name(spec.user));
  REQUIRE(spec.isolation && (container.terms.needs_image || !spec.command.at(0).empty()));
  REQUIRE(spec.limits.memory_bytes.value_or(UINT64_MAX) >= 1 << 20 && spec.limits.pids.value_or(2) >= 2);
  REQUIRE(spec.limits.cpus.value_or(1) >= 0.01 && spec.limits.cpus.value_or(1) <= 100'000);
  REQUIRE(!container.is_service() || !container.terms.has_fixed_paths);
  for (const std::string& each : spec.environment) REQUIRE(contains(each, '=') && !contains(each, '\0'));
  for (const daemon::Resource& each : container.record.resources->list) {
    REQUIRE(!each.name.starts_with('/') && !contains(path_names(each.name), ".."));
    must(Source::parse(each.url));
  }
}

}  // namespace

std::vector<api::Spec> valid_specs() {
  std::vector<api::Spec> specs(
      5, {.id = "c1", .user = "alice", .command = {"true"}, .environment = {"A=1", "A=2"}});
  specs[0].limits = {1 << 20, 0.5, 2};
  specs[0].resources = {{"lib/a", "/a#archive"}, {"lib/b", "http://u:p@h/b"}};
  specs[1].image = "a:1";
  specs[2].service = api::ServiceSpec{};
  specs[3].isolation = Isolation::kMovable;
  specs[3].origin = api::Origin{"c1", "a:1"};
  specs[4].attach = true;
  specs[4].nodemanager = api::NodeManagerLaunch{.work_dir = "/w", .files = {{"/w/f", 0600}}};
  specs[4].child_of = "c2";
  return specs;
}

bool check_admission(const api::Spec& spec) {
  static const Settings settings;
  const size_t files = spec.nodemanager ? spec.nodemanager->files.size() : 0;
  const auto container = daemon::admit(spec, spec.attach ? api::kFirstFile + files : 0, settings);
  if (accepted(container)) check_admitted(**container);
  return container.has_value();
}

}  // namespace bobbin::fuzz
