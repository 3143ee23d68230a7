// The commands that a NodeManager gives to `tc`. All concern the HTB tree with the handle 42:.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "common/fields.h"
#include "common/text.h"

namespace bobbin {

enum class TrafficVerb : uint8_t {
  kAddRoot,
  kAddFilter,
  kAddClass,
  kDeleteClass,
  kDeleteRoot,
  kShowRoot,
  kShowFilters,
  kShowClasses
};
constexpr auto names_of(TrafficVerb /*tag*/) {
  return std::array{"add_root",    "add_filter", "add_class",    "delete_class",
                    "delete_root", "show_root",  "show_filters", "show_classes"};
}

struct TrafficRule {
  TrafficVerb verb = TrafficVerb::kShowRoot;
  std::string device;
  uint32_t parent = 0;  // a class, as is `id`; of kAddRoot, `id` is the default one
  uint32_t id = 0;
  uint32_t rate_mbit = 0;
  uint32_t ceiling_mbit = 0;
  bool statistics = false;
  BOBBIN_FIELDS(verb, device, parent, id, rate_mbit, ceiling_mbit, statistics)
};

// What `tc` is given for it, without the option for statistics.
inline std::string words_of(const TrafficRule& rule) {
  const std::string on = " dev " + rule.device;
  switch (rule.verb) {
    case TrafficVerb::kAddRoot:
      return text("qdisc add", on, " root handle 42: htb default ", rule.id);
    case TrafficVerb::kAddFilter:
      return text("filter add", on, " parent 42: protocol ip prio 10 handle 1: cgroup");
    case TrafficVerb::kAddClass:
      return text("class add", on, " parent 42:", rule.parent, " classid 42:", rule.id, " htb rate ",
                  rule.rate_mbit, "mbit ceil ", rule.ceiling_mbit, "mbit");
    case TrafficVerb::kDeleteClass:
      return text("class del", on, " classid 42:", rule.id);
    case TrafficVerb::kDeleteRoot:
      return text("qdisc del", on, " parent root");
    case TrafficVerb::kShowRoot:
      return "qdisc show" + on;
    case TrafficVerb::kShowFilters:
      return "filter show" + on;
    default:
      return "class show" + on;
  }
}

}  // namespace bobbin
