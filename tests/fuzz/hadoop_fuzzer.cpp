// What a NodeManager gives to container-executor: arguments, command files, launch scripts, and the plug-in's
// description.
#include <csignal>

#include "executor/admin/seccomp_profile.h"
#include "executor/api/address.h"
#include "executor/daemon/plans/admission.h"
#include "executor/frontend/command_file.h"
#include "executor/frontend/description.h"
#include "executor/frontend/layout.h"
#include "executor/frontend/runc_file.h"
#include "executor/frontend/traffic_file.h"
#include "executor/hadoop/site.h"
#include "tests/fuzz/fuzz.h"

namespace bobbin::fuzz {
namespace {

constexpr std::string_view kBetweenWords("\0", 1);

bool is_one_name(const std::string& name) { return path_names(name) == Strings{name} && name != ".."; }

void check_layout(const frontend::Application& application, const frontend::Layout& layout) {
  must(check_user_name(application.run_as));
  REQUIRE(is_one_name(application.submitter) && is_one_name(application.id));
  REQUIRE(layout.sources.size() == layout.launch.files.size() && !layout.launch.log_dir.empty());
  for (const auto& each : layout.sources) REQUIRE(each.starts_with('/'));
  for (const auto& each : layout.launch.given_directories) REQUIRE(each.path.starts_with('/'));
  for (const auto& each : layout.launch.directories) REQUIRE(each.path.starts_with('/'));
  for (const auto& each : layout.launch.files) REQUIRE(each.path.starts_with(layout.launch.work_dir + "/"));
}

struct FormChecker {
  void operator()(frontend::Launch form) const {
    REQUIRE(is_one_name(form.container) && form.keystore.empty() == form.truststore.empty());
    for (const auto& each : form.cgroups) REQUIRE(each.starts_with('/'));
    put_needed_disks_first(form, form.script);
    check_layout(form.application, plan_layout(form));
  }
  void operator()(const frontend::LaunchDocker& form) const { (*this)(form.launch); }
  void operator()(const frontend::Localize& form) const {
    REQUIRE(is_yarn_container_id(form.container) && !form.command.at(0).empty());
    check_layout(form.application, plan_layout(form));
  }
  // To kill(), a pid of 0 or less means many processes.
  void operator()(const frontend::Signal& form) const {
    REQUIRE(form.pid > 0 && form.number >= 0 && form.number < NSIG);
  }
  void operator()(const frontend::Delete& form) const {
    for (const auto& each : form.paths) REQUIRE(each.starts_with('/'));
  }
  void operator()(const frontend::MountCgroups& form) const {
    REQUIRE(!form.mounts.empty() && !contains(path_names(form.hierarchy), ".."));
  }
  void operator()(const frontend::IsolateDevices& form) const {
    REQUIRE(is_yarn_container_id(form.container));
  }
  void operator()(const frontend::AskDocker& form) const {
    REQUIRE(is_yarn_container_id(form.asked.subject));
  }
  void operator()(const auto& /*form*/) const {}
};

// Any other status would make the NodeManager mark its node unhealthy, or take a refusal for success.
bool check_arguments(std::string_view input) {
  const auto form = frontend::parse_form(pieces_of(input, kBetweenWords));
  if (accepted(form)) std::visit(FormChecker(), *form);
  REQUIRE(form || contains(std::array{1, 3, 27, 32, 43, 255}, frontend::exit_code_of(form.error())));
  return form.has_value();
}

Strings arguments() {
  const std::string id = "container_e1_2_3_4_5";
  const std::string launch = text(" app ", id, " /a/usercache/u/appcache/app/", id, " /script /tokens ");
  Strings seeds = {
      "--checksetup",
      "r u 0 app " + id + " /tokens /a%/b /l java -x",
      "r u 1" + launch + "--https /k /t /pid /a%/b /l%/m cgroups=/c/tasks%none%/d/cgroup.procs /tc",
      "r u 2 17 15",
      "r u 3 x /a /b",
      "r u 4" + launch + "--http /pid /a /l /file cgroups=none",
      "r u 5 /a",
      "r u 6 app /a",
      "--run-docker /file",
      "--run-runc-container /file",
      "--reap-runc-layer-mounts 100",
      "--tc-read-stats /file",
      "--exec-container /file",
      "--inspect-docker-container --format={{.State.Status}} " + id,
      "--remove-docker-container yarn " + id,
      "--mount-cgroups yarn cpu,cpuacct=/c memory=/m",
      "--module-gpu --excluded_gpus 0,1 --container_id " + id,
      "--module-devices --excluded_devices c-1:5-rwm --allowed_devices 8:0 --container_id " + id};
  for (std::string& seed : seeds) seed = join(split(seed, ' '), kBetweenWords);
  return seeds;
}

void check_docker_run(const frontend::CommandFile& file, const DockerOptions& options) {
  REQUIRE(!options.image.empty() && !options.user.empty() && !options.network.empty());
  REQUIRE(options.is_waiver() == (file.get("privileged") == "true" || file.get("service-mode") == "true"));
  for (const DockerMount& mount : options.mounts)
    REQUIRE(!mount.source.empty() && !mount.target.empty() && !contains(mount.source + mount.target, ':'));
}

bool check_command_file(std::string_view input) {
  const auto file = frontend::CommandFile::parse(input);
  if (!accepted(file)) return false;
  const auto options = file->options();
  if (accepted(options)) check_docker_run(*file, *options);
  const auto asked = file->short_command();
  if (accepted(asked) && asked->verb >= DockerVerb::kStatus) REQUIRE(is_yarn_container_id(asked->subject));
  if (!file->get("image").empty()) REQUIRE(!frontend::CommandFile::parse(text(input, "\nimage=other")));
  return options || asked;
}

Strings command_files() {
  Strings seeds;
  for (const char* rest :
       {"run\nimage=a:1\nuser=1:1\nnet=host\npid=host\nmounts=/a:/b:ro+rslave,v:/c:rw\nro-mounts=/d:/e",
        "run\nimage=a\nuser=u\nports-mapping=:80\ntmpfs=/run\ndevices=/dev/a:/dev/a",
        "run\nimage=a\nuser=u\ncap-add=CHOWN\nprivileged=true", "pull\nimage=a", "images",
        "volume\nsub-command=create\nvolume=v\ndriver=local", "rm\nhierarchy=yarn",
        "inspect\nformat={{json .NetworkSettings.Ports}}", "stop\ntime=5", "kill\nsignal=SIGTERM"})
    seeds.push_back(
        text("[docker-command-execution]\n  name=container_1_2_3_4\n  docker-command=", rest, "\n"));
  return seeds;
}

bool check_script(std::string_view input) {
  const auto links = frontend::links_in(input);
  for (const auto& [name, target] : links) {
    REQUIRE(!name.empty() && !contains(name + target, '\n'));
    REQUIRE(input.find(text(target, "\" \"", name, "\"")) != std::string_view::npos);
  }
  return !links.empty();
}

Strings scripts() {
  return {"echo \"a\" \"b\"\nln -sf \"/old\" \"job.jar\"\nln -sf -- \"/new x\" \"lib/a\"\n"};
}

// The job writes its own environment. That decides neither who it is nor what it runs.
bool check_description(std::string_view input) {
  api::Spec spec;
  if (!accepted(frontend::apply_description(input, spec))) return false;
  must(daemon::check_limits(spec.limits));
  REQUIRE(spec.user.empty() && spec.command.empty() && spec.environment.empty());
  REQUIRE(!spec.isolation || spec.isolation == Isolation::kMovable);
  if (spec.origin) must(Address::parse(spec.origin->from));
  return true;
}

Strings descriptions() {
  Strings seeds;
  for (const char* variables :
       {R"("BOBBIN_MOVABLE":"1","BOBBIN_RELOCATE_ID":"c","BOBBIN_RELOCATE_FROM":"a:1",)"
        R"("BOBBIN_RELOCATE_MODE":"live","BOBBIN_RELOCATE_DEADLINE":"30s","BOBBIN_RELOCATE_KEEP_ORIGIN":"1")",
        R"("BOBBIN_SERVICE":"1","BOBBIN_SERVICE_TIMEOUT_MS":"100")",
        R"("BOBBIN_CHILD_OF":"c","BOBBIN_CHILD_GROUP":"g")"})
    seeds.push_back(
        text(R"({"version":1,"execution_type":"OPPORTUNISTIC","memory_bytes":1048576,"vcores":2,)",
             R"("environment":{)", variables, "}}"));
  return seeds;
}

bool check_runc_file(std::string_view input) {
  const auto file = frontend::RuncFile::parse(input);
  if (!accepted(file)) return false;
  FormChecker()(file->launch);
  REQUIRE(file->launch.cgroups.empty() && file->launch.traffic_file.empty());
  if (!file->seccomp.empty()) accepted(admin::compile_profile(file->seccomp));
  return true;
}

Strings runc_files() {
  return {
      R"({"runAsUser":"r","username":"u","containerId":"c","applicationId":"a","pidFile":"/p","https":1,)"
      R"("containerScriptPath":"/s","containerCredentialsPath":"/t","keystorePath":"/k","truststorePath":"/t",)"
      R"("localDirs":["/a"],"logDirs":["/l"],"layers":[{"mediaType":"application/vnd.squashfs","path":"/x"}],)"
      R"("ociRuntimeConfig":{"mounts":[{"type":"bind","source":"/a","destination":"/b","options":["ro"]}],)"
      R"("process":{"cwd":"/w","args":["bash"],"env":["A=b"]},"linux":{"cgroupsPath":"/y/runc-c","seccomp":{)"
      R"("defaultAction":"SCMP_ACT_ERRNO","architectures":["SCMP_ARCH_X86"],"syscalls":[{"names":["read"],)"
      R"("action":"SCMP_ACT_ALLOW","args":[{"index":0,"value":1,"op":"SCMP_CMP_EQ"}]}]}}}})"};
}

// Nothing of a line is lost or added on its way to root.
bool check_traffic_file(std::string_view input) {
  const auto rules = frontend::parse_traffic_file(input);
  if (!accepted(rules)) return false;
  const Strings lines = split(input, '\n');
  REQUIRE(rules->size() == lines.size());
  for (size_t index = 0; index < lines.size(); ++index)
    REQUIRE(split(words_of((*rules)[index]), ' ') == split(lines[index], ' '));
  return true;
}

Strings traffic_files() {
  Strings seeds;
  for (size_t verb = 0; verb < names_of(TrafficVerb{}).size(); ++verb)
    seeds.push_back(words_of({static_cast<TrafficVerb>(verb), "eth0", 3, 4, 10, 20}) +
                    "\nclass show dev eth0\n");
  return seeds;
}

bool check_login(std::string_view input) {
  const auto login = frontend::login_for(input, "a.example/app");
  REQUIRE(!accepted(login) || login->empty() || input.find("a.example") != std::string_view::npos ||
          contains(input, '\\'));
  return login.has_value();
}

Strings logins() {
  return {R"({"auths":{"https://a.example/v2/":{"auth":"YTpi"},"b.example":{"auth":"Yjpj"}}})"};
}

bool check_site(std::string_view input) {
  const auto parsed = hadoop::parse_site(input);
  if (!accepted(parsed)) return false;
  hadoop::Site site;
  site.add(*parsed);
  const auto found = hadoop::find_name_nodes(site, "hdfs", "");
  REQUIRE(!accepted(found) || !found->addresses.empty());
  return found.has_value();
}

Strings sites() {
  return {
      R"(<c><property name="fs.defaultFS" value="hdfs://${s}"/><property name="s" value="ha"/><xi:include href="x"/>)"
      R"(<property><name>dfs.ha.namenodes.ha</name><value>a,b</value></property>)"
      R"(<property name="dfs.namenode.rpc-address.ha.a" value="a:8020"/>)"
      R"(<property name="dfs.namenode.http-address.ha.a" value="0.0.0.0:1"/></c>)"};
}

const Parsers kHadoopParsers = {{"arguments", check_arguments, arguments},
                                {"command-file", check_command_file, command_files},
                                {"script", check_script, scripts},
                                {"runc-file", check_runc_file, runc_files},
                                {"traffic-file", check_traffic_file, traffic_files},
                                {"login", check_login, logins},
                                {"site", check_site, sites},
                                {"description", check_description, descriptions}};

}  // namespace
}  // namespace bobbin::fuzz
