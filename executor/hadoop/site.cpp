#include "executor/hadoop/site.h"

#include <pugixml.hpp>

#include "common/fd.h"
#include "executor/tasks/source.h"

namespace bobbin::hadoop {
namespace {

constexpr int kMaxSubstitutions = 20;
constexpr int kMaxNesting = 8;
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

void collect(const pugi::xml_node& parent, std::vector<Entry>& entries, int depth_left) {
  for (const pugi::xml_node& element : parent.children()) {
    // Hadoop takes either an element or an attribute.
    const auto part = [&](const char* name) {
      return std::string(trim(element.child(name).text().as_string(element.attribute(name).value())));
    };
    const std::string_view kind = element.name();
    if (kind == "property") entries.push_back({part("name"), part("value"), part("final") == "true"});
    if (kind == "configuration" && depth_left > 0) collect(element, entries, depth_left - 1);
    if (!kind.ends_with(":include")) continue;
    const pugi::xml_node fallback = element.find_child(
        [](const auto& each) { return std::string_view(each.name()).ends_with(":fallback"); });
    const size_t at = entries.size();
    entries.push_back({.include = part("href"), .has_fallback = !fallback.empty()});
    if (depth_left > 0) collect(fallback, entries, depth_left - 1);
    entries[at].fallback_size = entries.size() - at - 1;
  }
}

}  // namespace

Result<std::vector<Entry>> parse_site(std::string_view xml) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(xml.data(), xml.size());
  if (!parsed) return fail(parsed.description(), ", at byte ", parsed.offset);
  std::vector<Entry> entries;
  collect(document.document_element(), entries, kMaxNesting);
  return entries;
}

Result<> Site::add_file(const std::string& path, int depth_left) {
  const auto xml = read_path(path, kMaxSiteBytes);
  if (failed_with(xml, ENOENT)) return {};
  const std::vector<Entry> entries = TRY(context(xml.and_then(parse_site), path));
  if (depth_left == 0) return fail(path, ": its includes lead on without end");
  for (size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    add({entry});
    std::string other = entry.include.substr(entry.include.starts_with("file:") ? 5 : 0);
    if (other.empty()) continue;
    if (!other.starts_with('/')) other = text(split_path(path).parent, "/", other);
    if (entry.has_fallback && !open_path(other, O_RDONLY | O_NONBLOCK)) continue;
    TRY(add_file(other, depth_left - 1));
    index += entry.fallback_size;
  }
  return {};
}

void Site::add(const std::vector<Entry>& properties) {
  for (const Entry& each : properties) {
    const std::string name = each.name == "fs.default.name" ? "fs.defaultFS" : each.name;
    if (name.empty() || final_.contains(name)) continue;
    values_[name] = each.value;
    if (each.is_final) final_.insert(name);
  }
}

std::string Site::get(const std::string& name) const {
  std::string value = values_.contains(name) ? values_.at(name) : "";
  for (int left = kMaxSubstitutions; left > 0 && value.size() <= kMaxValueBytes; --left) {
    const size_t start = value.find("${");
    const size_t end = value.find('}', start);
    if (end == std::string::npos) break;
    const std::string named = value.substr(start + 2, end - start - 2);
    const size_t dash = named.starts_with("env.") ? named.find('-') : std::string::npos;
    if (dash == std::string::npos && !values_.contains(named)) break;
    value.replace(start, end + 1 - start,
                  dash != std::string::npos ? named.substr(dash + 1) : values_.at(named));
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
  std::erase_if(found.addresses, [](const std::string& each) {
    return each.starts_with(':') || each.find("${") != std::string::npos;
  });
  if (found.addresses.empty())
    return fail("Hadoop's configuration gives no usable dfs.namenode.http-address or rpc-address for ",
                quote(authority));
  return found;
}

}  // namespace bobbin::hadoop
