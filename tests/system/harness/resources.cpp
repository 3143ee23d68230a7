#include "tests/system/harness/resources.h"

namespace bobbin::test {

std::string source_file(const std::string& name, const std::string& content, mode_t mode) {
  write_file(scratch(name), content, mode);
  return scratch(name);
}

std::string sha256(const std::string& content) {
  return expect_ok(run({{"sha256sum", source_file("to-digest", content)}})).substr(0, 64);
}

std::string pattern(size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += std::to_string(bytes.size()) + "\n";
  return bytes.substr(0, size);
}

void start_with(const std::string& id, const Words& resources, const Words& options) {
  Words all = options;
  for (const auto& each : resources) all = all + Words{"--resource", each};
  start(id, {"sleep", "1000"}, all);
  EVENTUALLY_EQ(state_of(id), "RUNNING");
}

Outcome localize(const std::string& id, const Words& resources, const std::string& user) {
  return cli(Words{"localize", id, "--wait"} + resources, user);
}

Outcome read_resource(const std::string& url, const std::string& user, const Words& options) {
  return cli(Words{"run", "--user", user, "--resource", "file=" + url} + options +
             Words{"--", "cat", "file"});
}

Json resource_of(const std::string& id, const std::string& name) {
  for (const Json& each : status_of(id)["localization"].items()) {
    if (each["name"].text() == name) return each;
  }
  fail(id + " has no resource " + name);
}

std::string in_work_dir(const std::string& id, const std::string& name) {
  return state_path("work/" + id + "/" + name);
}

Words cached_urls(const std::string& user) {
  Words urls;
  for (const Json& each : Json::parse(expect_ok(cli({"cache", "ls", "--json"}, user))).items())
    urls.push_back(each["url"].text());
  return sorted(urls);
}

Words cache_directories() {
  Words owners = {state_path("cache/public/")};
  for (const auto& user : list_directory(state_path("cache/private")))
    owners.push_back(state_path("cache/private/" + user + "/"));
  Words found;
  for (const auto& owner : owners) {
    for (const auto& name : list_directory(owner)) found.push_back(owner + name);
  }
  return found;
}

}  // namespace bobbin::test
