// A record's fields are stored under their names, so a later helper reads it whatever fields it has gained.
// Never rename one, or change its type.
#pragma once

#include <string>
#include <vector>

#include "common/core_operations.h"
#include "common/wire.h"

namespace bobbin::helper {

struct DockerRecord {
  std::string parent;  // the NodeManager's cgroup, if the engine was given it
  std::vector<std::string> cgroups;
  bool runs_as_images_user = false;
  BOBBIN_FIELDS(parent, cgroups, runs_as_images_user)
};

struct Record {
  static constexpr uint32_t kVersion = 2;
  std::string user;
  uint32_t uid = 0;
  uint32_t gid = 0;
  Isolation isolation = Isolation::kStandard;
  int32_t oom_score = 0;  // as inherited
  std::string cgroup_parent;
  std::vector<std::string> borrowed_cgroups;
  std::vector<GivenDirectory> directories;
  std::vector<Bind> binds;
  std::string work_dir;
  DockerRecord docker;
  int32_t nice = 0;  // as inherited

  BOBBIN_FIELDS(user, uid, gid, isolation, oom_score, cgroup_parent, borrowed_cgroups, directories, binds,
                work_dir, docker, nice)
};

inline std::string encode_record(const Record& record) { return wire::encode(record, wire::Fields::kTagged); }

// Version 1 had these fields, in this order, without tags.
inline std::optional<Record> from_version_1(std::string_view bytes) {
  wire::Reader reader(bytes);
  auto get = [&](auto&... field) { return (reader.get(field) && ...); };
  auto get_each = [&](auto& items, const auto& get_one) {
    uint32_t count = 0;
    bool good = get(count);
    while (good && count-- > 0) good = get_one(items.emplace_back());
    return good;
  };
  uint32_t version = 0;
  Record old;
  const bool whole =
      get(version) && version == 1 &&
      get(old.user, old.uid, old.gid, old.isolation, old.oom_score, old.cgroup_parent,
          old.borrowed_cgroups) &&
      get_each(old.directories, [&](auto& each) { return get(each.path, each.mode, each.required); }) &&
      get_each(old.binds, [&](auto& each) { return get(each.source, each.target, each.mode); }) &&
      get(old.work_dir, old.docker.parent, old.docker.cgroups, old.docker.runs_as_images_user);
  return whole && reader.at_end() ? std::optional(old) : std::nullopt;
}

// An old record is converted as it is opened. Its file stays as it is until the container ends, because the
// helper that wrote it may still be running, and holds its lock by that file.
inline Result<Record> decode_record(std::string_view bytes) {
  if (auto old = from_version_1(bytes)) return *old;
  return wire::decode_fields<Record>(bytes, wire::Fields::kTagged);
}

}  // namespace bobbin::helper
