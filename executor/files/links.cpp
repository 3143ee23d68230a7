#include "executor/files/links.h"

#include <unistd.h>

#include <climits>
#include <cstdio>

namespace bobbin {
namespace {

// One directory of the job's, and names in it.
class Place {
 public:
  static Result<Place> of(const Fd& work_dir, const std::string& name) {
    auto parent = make_beneath(work_dir, split_path(name).parent, 0750);
    if (failed_with(parent, ELOOP) || failed_with(parent, ENOTDIR))
      return fail(quote(split_path(name).parent), " is not a plain directory, and no link is followed");
    return Place(TRY(std::move(parent)));
  }

  bool leads_to(const std::string& name, const std::string& target) const {
    std::array<char, PATH_MAX> present;
    const ssize_t size = readlinkat(at(), name.c_str(), present.data(), present.size());
    return size > 0 && std::string_view(present.data(), size) == target;
  }

  bool holds_other_than(const std::string& name, const std::string& target) const {
    return faccessat(at(), name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0 && !leads_to(name, target);
  }

  Result<bool> add(const std::string& name, const std::string& target) const {
    if (symlinkat(target.c_str(), at(), name.c_str()) == 0) return true;
    if (errno != EEXIST) return fail_with_errno(errno, "symlink");
    return leads_to(name, target);
  }

  Result<> point(const std::string& name, const std::string& target, const std::string& present,
                 const std::string& aside) const {
    if (TRY(add(name, target))) return {};
    const bool displaces = holds_other_than(name, present);
    if (displaces && aside.empty()) return {};
    const std::string draft = displaces ? aside : kDraftLink;
    if (!displaces) unlinkat(at(), kDraftLink, 0);
    if (!TRY(add(draft, target))) return fail(quote(draft), " is in the way");
    return rename(draft, name, displaces ? RENAME_EXCHANGE : 0);
  }

  Result<> rename(const std::string& from, const std::string& to, unsigned flags) const {
    return check(renameat2(at(), from.c_str(), at(), to.c_str(), flags), "rename");
  }

  Result<> remove(const std::string& name, const std::string& target) const {
    return leads_to(name, target) ? check(unlinkat(at(), name.c_str(), 0), "unlink") : Result<>();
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
  if (restore.empty() || !place.holds_other_than(restore, link.present))
    return link.target.empty() ? place.remove(name, link.present)
                               : place.point(name, link.target, link.present, last(link.aside));
  TRY(place.point(name, link.present, link.present, last(link.aside)));
  if (!place.leads_to(name, link.present)) return {};
  TRY(place.rename(restore, name, RENAME_EXCHANGE));
  return place.remove(restore, link.present);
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
