// Hadoop's own configuration files, such as hdfs-site.xml.
#pragma once

#include <map>
#include <vector>

#include "common/result.h"

namespace bobbin::hadoop {

constexpr size_t kMaxSiteBytes = 16 << 20;

struct Property {
  std::string name;
  std::string value;
  BOBBIN_FIELDS(name, value)
};

struct SiteText {
  std::vector<Property> properties;
  std::vector<std::string> includes;
};
Result<SiteText> parse_site(std::string_view xml);

class Site {
 public:
  // With the files that it includes. One that is missing adds nothing, and a later value wins.
  Result<> add_file(const std::string& path, int depth_left = 8);
  void add(const std::vector<Property>& properties);

  // With each ${name} replaced. Empty if it is absent.
  std::string get(const std::string& name) const;
  const std::map<std::string, std::string>& all() const { return values_; }

 private:
  std::map<std::string, std::string> values_;
};

// The HOST:PORT of each web server that may answer for a URL's authority, which may be empty, a name service,
// or a host.
struct NameNodes {
  std::vector<std::string> addresses;
  bool tls = false;
};
Result<NameNodes> find_name_nodes(const Site& site, std::string scheme, std::string authority);

}  // namespace bobbin::hadoop
