// bobbin explain, bobbin metrics
#include "executor/api/diagnostics.h"
#include "executor/cli/commands.h"
#include "executor/client/client.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

constexpr size_t kBeforeTheGap = 8;

struct Series {
  std::string name;
  json::Value labels;
  double value = 0;
  BOBBIN_FIELDS(name, labels, value)
};

std::string show(const api::Explanation& told) {
  std::vector<std::vector<std::string>> rows = {{"TIME", "STATE", "WHY"}};
  for (const api::Moment& each : told.timeline) {
    if (told.left_out > 0 && rows.size() == kBeforeTheGap + 1)
      rows.push_back({"...", "", text(told.left_out, " lines are left out")});
    rows.push_back({each.time, std::string(name_of(each.state))});
    if (!each.reason.empty()) rows.back().push_back(each.reason);
  }
  const std::string heading =
      text(told.id, " of ", told.user, told.removed ? " was " : " is ", name_of(told.state),
           told.removed ? ", and has been removed" : "", told.summary.empty() ? "" : ": ", told.summary);
  const std::string move = told.move ? api::describe_move(*told.move) : "";
  const bool moved = !move.empty() && move != told.summary;
  return text(printable(heading), "\n", moved ? text("last move: ", printable(move), "\n") : "",
              told.preempted_for ? text("preempted for: ", printable(*told.preempted_for), "\n") : "", "\n",
              table(rows));
}

// name{label="word",...} value. No word of the daemon's holds one of these marks.
Series parse_series(std::string line) {
  std::ranges::replace_if(
      line, [](char each) { return std::string_view("{}=\",").find(each) != std::string_view::npos; }, ' ');
  const auto words = split(line, ' ');
  if (words.empty()) return {};
  json::Object labels;
  for (size_t index = 1; index + 2 < words.size(); index += 2)
    labels.push_back({words[index], json::from(words[index + 1])});
  Series series{words.front(), json::Value(std::move(labels))};
  std::from_chars(words.back().data(), words.back().data() + words.back().size(), series.value);
  return series;
}

std::vector<Series> series_in(const std::string& page) {
  std::vector<Series> all;
  for (const std::string& line : split(page, '\n')) {
    if (!line.starts_with('#')) all.push_back(parse_series(line));
  }
  return all;
}

}  // namespace

Result<int> explain(const Options& options) {
  const auto told = TRY(client::Client().call<api::Explanation>(api::diagnostics_method("Explain"),
                                                                api::IdParameters{options.ids.front()}));
  TRY(options.json ? print_json(told) : print(show(told)));
  return 0;
}

Result<int> metrics(const Options& options) {
  const std::string page =
      TRY(client::Client().call<api::MetricsReply>(api::diagnostics_method("Metrics"), api::Nothing{})).text;
  std::string lines;
  for (const std::string& line : split(page, '\n')) lines += printable(line) + "\n";
  TRY(options.json ? print_json(series_in(page)) : print(lines));
  return 0;
}

}  // namespace bobbin::cli
