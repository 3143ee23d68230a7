// Whether YARN pauses the containers that it preempts on this node, or kills them.
#include <strings.h>

#include "executor/admin/doctor/doctor.h"
#include "executor/api/yarn_settings.h"

namespace bobbin::admin {
namespace {

constexpr const char* kPreemption = "preemption";
constexpr const char* kObserveOnly = "yarn.resourcemanager.monitor.capacity.preemption.observe_only";

std::string value_of(const YarnSite& site, const std::string& name) {
  const auto found = site.settings.find(name);
  return found != site.settings.end() ? found->second : "";
}

// There may be several policies. Hadoop reads a Boolean in any case.
bool lists(const YarnSite& site, const yarn::Setting& wanted) {
  const std::string value = value_of(site, wanted.name);
  if (wanted.name == yarn::kExecutorPath) return site.calls_bobbin;
  if (wanted.name == yarn::kQueueLength) return parse_number<int>(value).value_or(0) > 0;
  return wanted.value == "true" ? strcasecmp(value.c_str(), "true") == 0
                                : contains(split(value, ','), wanted.value);
}

std::string lacking(const YarnSite& site, const yarn::Settings& wanted) {
  std::vector<std::string> lacks;
  for (const yarn::Setting& each : wanted) {
    if (!lists(site, each)) lacks.push_back(text(each.name, "=", each.value));
  }
  return join(lacks, ", ");
}

Finding check_nodemanager(const YarnSite& site) {
  const std::string kills = "this node kills the containers that YARN preempts: ";
  if (const std::string lacks = lacking(site, yarn::for_nodemanager()); !lacks.empty())
    return {kPreemption, Status::kWarn,
            text(kills, site.path, " lacks ", lacks, "; `bobbin settings nodemanager` prints them")};
  return {kPreemption, Status::kOk, "this node pauses the containers that YARN preempts"};
}

Finding check_resourcemanager(const YarnSite& site) {
  const bool fair = value_of(site, yarn::kSchedulerClass).ends_with("FairScheduler");
  const std::string lacks = lacking(site, yarn::for_resourcemanager(fair));
  const std::string policies = value_of(site, "yarn.resourcemanager.scheduler.monitor.policies");
  if (lacks.empty() && !fair && policies.find(".ProportionalCapacityPreemptionPolicy") != std::string::npos)
    return {kPreemption, Status::kWarn,
            text(site.path,
                 " names Hadoop's ProportionalCapacityPreemptionPolicy beside Bobbin's, so victims are "
                 "chosen twice: take Hadoop's out")};
  if (lacks.empty() && !fair && lists(site, {kObserveOnly, "true"}))
    return {kPreemption, Status::kWarn,
            text("a ResourceManager with this file preempts nothing: ", site.path, " sets ", kObserveOnly)};

  if (lacks.empty())
    return {kPreemption, Status::kOk, "a ResourceManager with this file has a queue's victims paused"};
  return {
      kPreemption, Status::kWarn,
      text("a ResourceManager with this file kills a queue's victims, or preempts none: ", site.path,
           " lacks ", lacks, "; `bobbin settings resourcemanager", fair ? " --fair" : "", "` prints them")};
}

}  // namespace

Findings check_preemption(const YarnSite& site) {
  return {check_nodemanager(site), check_resourcemanager(site)};
}

}  // namespace bobbin::admin
