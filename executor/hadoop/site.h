// Hadoop's own configuration files, such as hdfs-site.xml.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "common/result.h"

namespace bobbin::hadoop {

constexpr size_t kMaxSiteBytes = 16 << 20;

// A property, or the place where another file is included.
struct Entry {
  std::string name;
  std::string value;
  bool is_final = false;
  std::string include;
  bool has_fallback = false;
  size_t fallback_size = 0;  // So many of the next entries count only if that file cannot be read.
  BOBBIN_FIELDS(name, value, is_final, include, has_fallback, fallback_size)
};
Result<std::vector<Entry>> parse_site(std::string_view xml);

class Site {
 public:
  // With the files that it includes. One that is missing adds nothing, and a later value wins unless the
  // first is final.
  Result<> add_file(const std::string& path, int depth_left = 8);
  void add(const std::vector<Entry>& properties);

  // With each ${name} replaced, and ${env.NAME:-default} by its default. Empty if it is absent.
  std::string get(const std::string& name) const;
  const std::map<std::string, std::string>& all() const { return values_; }

 private:
  std::map<std::string, std::string> values_;
  std::set<std::string> final_;
};

// The HOST:PORT of each web server that may answer for a URL's authority, which may be empty, a name service,
// or a host.
struct NameNodes {
  std::vector<std::string> addresses;
  bool tls = false;
};
Result<NameNodes> find_name_nodes(const Site& site, std::string scheme, std::string authority);

}  // namespace bobbin::hadoop
