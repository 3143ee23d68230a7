#include "executor/frontend/runc_file.h"

#include <algorithm>

#include "executor/json/value.h"

namespace bobbin::frontend {
namespace {

using json::Value;

std::string string_in(const Value& value) { return value.string().value_or(""); }

// The same checks as for any launch, since it is one.
Result<Launch> launch_in(const Value& file, const std::string& work_dir) {
  const auto field = [&](const char* key) { return string_in(file[key]); };
  Words words = {field("runAsUser"),
                 field("username"),
                 "1",
                 field("applicationId"),
                 field("containerId"),
                 work_dir,
                 field("containerScriptPath"),
                 field("containerCredentialsPath")};
  const Words transport = TRY(json::to<int>(file["https"])) == 1
                              ? Words{"--https", field("keystorePath"), field("truststorePath")}
                              : Words{"--http"};
  words.insert(words.end(), transport.begin(), transport.end());
  words.push_back(field("pidFile"));
  for (const char* key : {"localDirs", "logDirs"})
    words.push_back(join(TRY(context(json::to<Words>(file[key]), key)), "%"));
  words.emplace_back("cgroups=none");
  if (words.front().starts_with("--")) return fail("invalid runAsUser ", quote(words.front()));
  auto form = parse_form(words);
  if (!form) return fail(form.error().message);
  return std::get<Launch>(std::move(*form));
}

Result<DockerMount> mount_in(const Value& mount) {
  const Words options = TRY(json::to<Words>(mount["options"]));
  const auto is_known = [](const std::string& each) {
    return contains(Words{"ro", "rw", "rbind", "rprivate"}, each);
  };
  if (string_in(mount["type"]) != "bind" || !std::ranges::all_of(options, is_known))
    return fail("the mount at ", quote(string_in(mount["destination"])), " is not a private bind mount");
  return DockerMount{string_in(mount["source"]), string_in(mount["destination"]),
                     contains(options, "rw") && !contains(options, "ro")};
}

}  // namespace

// Hadoop's executor too takes nothing else from the runtime's configuration but the CPU shares, for which the
// NodeManager's own cgroup stands.
Result<RuncFile> RuncFile::parse(std::string_view content) {
  const Value file = TRY(json::parse(content));
  const Value runtime = file["ociRuntimeConfig"];
  RuncFile parsed;
  parsed.runc.work_dir = string_in(runtime["process"]["cwd"]);
  parsed.launch = TRY(launch_in(file, parsed.runc.work_dir));
  parsed.command = TRY(context(json::to<Words>(runtime["process"]["args"]), "args"));
  parsed.environment = TRY(context(json::to<Words>(runtime["process"]["env"]), "env"));
  for (const Value& layer : file["layers"].items()) {
    if (string_in(layer["mediaType"]) != "application/vnd.squashfs")
      return fail("the layer ", quote(string_in(layer["path"])), " is not a squashfs");
    parsed.runc.layers.push_back(string_in(layer["path"]));
  }
  for (const Value& mount : runtime["mounts"].items()) parsed.runc.mounts.push_back(TRY(mount_in(mount)));
  const std::string cgroup = string_in(runtime["linux"]["cgroupsPath"]);
  if (!cgroup.empty()) parsed.hierarchy = split_path(cgroup).parent;
  if (const Value profile = runtime["linux"]["seccomp"]; !profile.is_null())
    parsed.seccomp = json::print(profile);
  return parsed;
}

}  // namespace bobbin::frontend
