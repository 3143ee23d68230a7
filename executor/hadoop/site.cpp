#include "executor/hadoop/site.h"

#include <pugixml.hpp>

#include "common/fd.h"
#include "executor/tasks/source.h"

namespace bobbin::hadoop {
namespace {

constexpr int kMaxSubstitutions = 20;
constexpr size_t kMaxValueBytes = 64 << 10;

size_t colon_in(const std::string& address) {
  return address.find(':', address.starts_with('[') ? address.find(']') : 0);
}
std::string host_of(const std::string& address) { return address.substr(0, colon_in(address)); }

// `suffix` is such as ".NAMESERVICE.NODE". A server that listens everywhere is found at its host for RPC.
std::string web_address(const Site& site, bool tls, const std::string& suffix,
                        const std::string& rpc_address) {
  const std::string web = site.get(text("dfs.namenode.http", tls ? "s" : "", "-address", suffix));
  const size_t colon = colon_in(web);
  const std::string port = colon != std::string::npos ? web.substr(colon) : tls ? ":9871" : ":9870";
  return host_of(web.empty() || host_of(web) == "0.0.0.0" || suffix.empty() ? rpc_address : web) + port;
}

std::vector<std::string> of_name_service(const Site& site, bool tls, const std::string& service) {
  std::vector<std::string> suffixes;
  for (const std::string& node : split(site.get("dfs.ha.namenodes." + service), ','))
    suffixes.push_back(text(".", service, ".", node));
  if (suffixes.empty() && contains(split(site.get("dfs.nameservices"), ','), service))
    suffixes.push_back("." + service);
  for (std::string& each : suffixes)
    each = web_address(site, tls, each, site.get("dfs.namenode.rpc-address" + each));
  return suffixes;
}

std::string of_rpc_address(const Site& site, bool tls, const std::string& authority) {
  constexpr std::string_view kKey = "dfs.namenode.rpc-address";
  for (const auto& [name, unexpanded] : site.all()) {
    if (name.starts_with(kKey) && (site.get(name) == authority || host_of(site.get(name)) == authority))
      return web_address(site, tls, name.substr(kKey.size()), authority);
  }
  return web_address(site, tls, "", authority);
}

}  // namespace

Result<SiteText> parse_site(std::string_view xml) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(xml.data(), xml.size());
  if (!parsed) return fail(parsed.description(), ", at byte ", parsed.offset);
  SiteText site;
  for (const pugi::xml_node& element : document.document_element().children()) {
    // Hadoop takes either an element or an attribute.
    const auto part = [&](const char* name) {
      return std::string(trim(element.child(name).text().as_string(element.attribute(name).value())));
    };
    const std::string_view kind = element.name();
    if (kind == "property") site.properties.push_back({part("name"), part("value")});
    if (kind.ends_with(":include")) site.includes.push_back(part("href"));
  }
  return site;
}

Result<> Site::add_file(const std::string& path, int depth_left) {
  const auto xml = read_path(path, kMaxSiteBytes);
  if (failed_with(xml, ENOENT)) return {};
  const SiteText site = TRY(context(xml.and_then(parse_site), path));
  if (depth_left == 0) return fail(path, ": its includes lead on without end");
  for (std::string each : site.includes) {
    if (each.starts_with("file:")) each.erase(0, 5);
    TRY(add_file(each.starts_with('/') ? each : text(split_path(path).parent, "/", each), depth_left - 1));
  }
  add(site.properties);
  return {};
}

void Site::add(const std::vector<Property>& properties) {
  for (const auto& [name, value] : properties) values_[name] = value;
}

std::string Site::get(const std::string& name) const {
  std::string value = values_.contains(name) ? values_.at(name) : "";
  for (int left = kMaxSubstitutions; left > 0; --left) {
    const size_t start = value.find("${");
    const size_t end = value.find('}', start);
    const auto found =
        end == std::string::npos ? values_.end() : values_.find(value.substr(start + 2, end - start - 2));
    if (found == values_.end() || value.size() > kMaxValueBytes) break;
    value.replace(start, end + 1 - start, found->second);
  }
  return value;
}

Result<NameNodes> find_name_nodes(const Site& site, std::string scheme, std::string authority) {
  if (authority.empty()) {
    const UrlParts usual = UrlParts::of(site.get("fs.defaultFS"));
    if (!usual.scheme.ends_with("hdfs") || usual.host.empty())
      return fail("the URL names no NameNode, and neither does fs.defaultFS (see hadoop.conf.dir)");
    authority = usual.host;
    if (scheme == "hdfs") scheme = usual.scheme;
    if (scheme != usual.scheme && usual.scheme == "hdfs") authority = host_of(authority);
  }
  NameNodes found{{},
                  scheme == "swebhdfs" || (scheme == "hdfs" && site.get("dfs.http.policy") == "HTTPS_ONLY")};
  found.addresses = of_name_service(site, found.tls, authority);
  const bool is_web_address = scheme != "hdfs" && colon_in(authority) != std::string::npos;
  if (found.addresses.empty())
    found.addresses = {is_web_address ? authority : of_rpc_address(site, found.tls, authority)};
  return found;
}

}  // namespace bobbin::hadoop
