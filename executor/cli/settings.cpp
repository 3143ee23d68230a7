// bobbin settings
#include "executor/api/yarn_settings.h"
#include "executor/cli/commands.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

// No value holds a character that XML would need escaped: the build refuses such a prefix.
std::string as_xml(const std::string& comment, const yarn::Settings& settings) {
  std::string xml = text("<!-- ", comment, " -->\n");
  for (const auto& [name, value, final] : settings) {
    xml += text("<property>\n  <name>", name, "</name>\n  <value>", value, "</value>\n",
                final ? "  <final>true</final>\n" : "", "</property>\n");
  }
  return xml;
}

std::string for_spark() {
  std::string lines =
      "# Spark: spark-defaults.conf. Optional: with the default time-out, a pause is given up after 98 s.\n"
      "# A paused executor serves no shuffle. Where the nodes run Spark's shuffle service, also set\n"
      "# spark.shuffle.service.enabled to true.\n";
  for (const yarn::Setting& each : yarn::for_spark()) lines += text(each.name, " ", each.value, "\n");
  return lines;
}

}  // namespace

Result<int> settings(const Options& options) {
  const std::string jar = "yarn-site.xml. Put share/bobbin/bobbin-yarn.jar on its class path.";
  const std::array<std::pair<std::string_view, std::string>, 4> parts = {{
      {"nodemanager", as_xml("Each NodeManager: " + jar, yarn::for_nodemanager())},
      {"resourcemanager", as_xml("The ResourceManager: " + jar, yarn::for_resourcemanager(options.fair))},
      {"mapreduce",
       as_xml("MapReduce: mapred-site.xml. Optional: with the default time-out, a pause is given up\n"
              "     after 300 s. With these, a task that hangs is no longer ended either.",
              yarn::for_mapreduce())},
      {"spark", for_spark()},
  }};
  std::vector<std::string> chosen;
  for (const auto& [name, lines] : parts) {
    if (!options.subject || *options.subject == name) chosen.push_back(lines);
  }
  if (chosen.empty())
    return fail("settings: ", quote(options.subject.value_or("")),
                " is none of nodemanager, resourcemanager, mapreduce and spark");
  return print(join(chosen, "\n")).map([] { return 0; });
}

}  // namespace bobbin::cli
