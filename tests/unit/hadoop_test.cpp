// Hadoop's configuration, and the names of registries.
#include "common/docker.h"
#include "executor/frontend/command_file.h"
#include "executor/hadoop/site.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

TEST(hadoop, a_url_leads_to_the_web_servers_of_its_namenodes) {
  hadoop::Site site;
  site.add({{"fs.defaultFS", "hdfs://ha"},
            {"dfs.nameservices", "ha, one"},
            {"dfs.ha.namenodes.ha", "a,b"},
            {"dfs.namenode.rpc-address.ha.a", "a:8020"},
            {"dfs.namenode.http-address.ha.a", "0.0.0.0:1"},
            {"dfs.namenode.rpc-address.ha.b", "b:8020"},
            {"dfs.namenode.https-address.ha.b", "web-b:2"},
            {"dfs.namenode.rpc-address.one", "[::1]:8020"},
            {"dfs.namenode.http-address", "0.0.0.0:50070"}});
  for (const auto& [scheme, authority, wanted] : {std::tuple{"hdfs", "", "a:1 b:9870"},
                                                  {"webhdfs", "", "a:1 b:9870"},
                                                  {"swebhdfs", "ha", "a:9871 web-b:2"},
                                                  {"hdfs", "a:8020", "a:1"},
                                                  {"hdfs", "one", "[::1]:9870"},
                                                  {"hdfs", "other:8020", "other:50070"},
                                                  {"webhdfs", "other:7", "other:7"}})
    EXPECT_EQ(join(ok(hadoop::find_name_nodes(site, scheme, authority)).addresses, " "), wanted);
  site.add({{"dfs.http.policy", "HTTPS_ONLY"}, {"fs.defaultFS", "file:///"}});
  EXPECT(ok(hadoop::find_name_nodes(site, "hdfs", "ha")).tls);
  EXPECT_CONTAINS(error_of(hadoop::find_name_nodes(site, "hdfs", "")).message, "fs.defaultFS");
}

TEST(hadoop, site_files_are_read_in_hadoops_order) {
  const auto property = [](const char* name, const char* value, const char* more = "") {
    return text("<property name='", name, "' value='", value, "' ", more, "/>");
  };
  const Scratch files;
  files.write("more.xml", "<c>" + property("later", "right") + property("fixed", "wrong") + "</c>");
  hadoop::Site site;
  ok(site.add_file(files.write(
      "site.xml", text("<c>", property("later", "wrong"), property("fixed", "right", "final='true'"),
                       "<xi:include href='more.xml'><xi:fallback>", property("later", "wrong"),
                       "</xi:fallback></xi:include>", "<xi:include href='/none'><xi:fallback>",
                       property("instead", "right"), "</xi:fallback></xi:include>", "<configuration>",
                       property("fs.default.name", "${env.NONE:-right}"), "</configuration></c>"))));
  for (const char* name : {"later", "fixed", "instead", "fs.defaultFS"}) EXPECT_EQ(site.get(name), "right");
  site.add({{"dfs.ha.namenodes.ha", "a"}});
  EXPECT_CONTAINS(error_of(hadoop::find_name_nodes(site, "hdfs", "ha")).message, "dfs.namenode.http-address");
}

TEST(hadoop, every_name_of_an_image_has_one_repository_and_only_that_registrys_login) {
  for (const char* name :
       {"app", "app:1", "library/app", "docker.io/app", "index.docker.io/library/app:1@sha256:00"})
    EXPECT_EQ(repository_of(name), "docker.io/library/app");
  EXPECT_EQ(repository_of("a.example:5000/app:1"), "a.example:5000/app");
  const char* config =
      R"({"auths":{"https://index.docker.io/v1/":{"auth":"hub"},"a.example":{"auth":"own"}}})";
  for (const auto& [image, login] :
       {std::pair{"team/app", "hub"}, {"a.example/app", "own"}, {"a.example:5000/app", ""}})
    EXPECT_EQ(ok(frontend::login_for(config, image)), login);
}

}  // namespace
}  // namespace bobbin::test
