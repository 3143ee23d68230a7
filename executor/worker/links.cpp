#include "executor/worker/links.h"

#include <unistd.h>

#include <climits>
#include <cstdio>

namespace bobbin {
namespace {

constexpr const char* kDraft = ".bobbin-link";

// One directory of the job's, and names in it.
class Place {
 public:
  static Result<Place> of(const Fd& work_dir, const std::string& name) {
    auto parent = make_beneath(work_dir, split_path(name).parent, 0750);
    if (failed_with(parent, ELOOP) || failed_with(parent, ENOTDIR))
      return fail(quote(split_path(name).parent), " is not a plain directory, and no link is followed");
    return Place(TRY(std::move(parent)));
  }

  Result<bool> add(const std::string& name, const std::string& target) const {
    if (symlinkat(target.c_str(), at(), name.c_str()) == 0) return true;
    if (errno != EEXIST) return fail_with_errno(errno, "symlink");
    std::array<char, PATH_MAX> present;
    const ssize_t size = readlinkat(at(), name.c_str(), present.data(), present.size());
    return size > 0 && std::string_view(present.data(), size) == target;
  }

  bool is_jobs_own(const std::string& name) const {
    struct stat status {};
    return fstatat(at(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISLNK(status.st_mode);
  }

  Result<> point(const std::string& name, const std::string& target, const std::string& aside) const {
    if (TRY(add(name, target))) return {};
    const bool displaces = is_jobs_own(name);
    if (displaces && aside.empty()) return {};
    const std::string draft = displaces ? aside : kDraft;
    TRY(remove(draft));
    if (!TRY(add(draft, target))) return fail(quote(draft), " is in the way");
    return rename(draft, name, displaces ? RENAME_EXCHANGE : 0);
  }

  Result<> rename(const std::string& from, const std::string& to, unsigned flags) const {
    return check(renameat2(at(), from.c_str(), at(), to.c_str(), flags), "rename");
  }

  Result<> remove(const std::string& name) const {
    if (is_jobs_own(name) || unlinkat(at(), name.c_str(), 0) == 0 || errno == ENOENT) return {};
    return fail_with_errno(errno, "unlink");
  }

 private:
  explicit Place(Fd directory) : directory_(std::move(directory)) {}
  int at() const { return directory_.get(); }

  Fd directory_;
};

Result<> swap_in(const Place& place, const Link& link) {
  auto last = [](const std::string& path) { return path.empty() ? path : split_path(path).name; };
  const std::string name = last(link.name);
  const std::string restore = last(link.restore);
  if (restore.empty() || !place.is_jobs_own(restore))
    return link.target.empty() ? place.remove(name) : place.point(name, link.target, last(link.aside));
  TRY(place.point(name, restore, last(link.aside)));
  if (place.is_jobs_own(name)) return {};
  TRY(place.rename(restore, name, RENAME_EXCHANGE));
  return place.remove(restore);
}

}  // namespace

Result<bool> add_link(const Fd& work_dir, const Link& link) {
  auto add = [&](const Place& place) { return place.add(split_path(link.name).name, link.target); };
  return context(Place::of(work_dir, link.name).and_then(add), "link ", quote(link.name));
}

Result<> swap_link(const Fd& work_dir, const Link& link) {
  return context(
      Place::of(work_dir, link.name).and_then([&](const Place& place) { return swap_in(place, link); }),
      "swap the link ", quote(link.name));
}

}  // namespace bobbin
