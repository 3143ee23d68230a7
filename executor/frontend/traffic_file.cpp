#include "executor/frontend/traffic_file.h"

#include <algorithm>

namespace bobbin::frontend {
namespace {

// The number in the word that follows `key`, between a colon and a unit.
uint32_t number_after(const Words& words, std::string_view key) {
  const auto found = std::ranges::find(words, key);
  if (found == words.end() || found + 1 == words.end()) return 0;
  const std::string digits = found[1].substr(found[1].find(':') + 1);
  return parse_number<uint32_t>(digits.substr(0, digits.find("mbit"))).value_or(0);
}

// A line is the rule that would be written just so.
Result<TrafficRule> parse_rule(const std::string& line) {
  const Words words = split(line, ' ');
  TrafficRule rule{{},
                   words.size() > 3 ? words[3] : "",
                   number_after(words, "parent"),
                   number_after(words, contains(words, "classid") ? "classid" : "default"),
                   number_after(words, "rate"),
                   number_after(words, "ceil")};
  for (size_t verb = 0; verb < names_of(TrafficVerb{}).size(); ++verb) {
    rule.verb = static_cast<TrafficVerb>(verb);
    if (words_of(rule) == join(words, " ")) return rule;
  }
  return fail(quote(line), " is not a command that a NodeManager gives to tc");
}

}  // namespace

Result<std::vector<TrafficRule>> parse_traffic_file(std::string_view content) {
  std::vector<TrafficRule> rules;
  for (const std::string& line : split(content, '\n')) rules.push_back(TRY(parse_rule(line)));
  return rules;
}

}  // namespace bobbin::frontend
