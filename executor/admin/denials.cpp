#include "executor/admin/denials.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/labels.h"
#include "executor/accounts/command.h"

namespace bobbin::admin {
namespace {

// avc:  denied  { read } for  pid=7 comm="cat" name="x" scontext=U:R:TYPE:LEVEL tcontext=... tclass=file
// The kernel writes a name that holds a blank or a quote in hexadecimal, so no name can pass for a field.
class Record {
 public:
  explicit Record(const std::string& line) {
    const size_t open = line.find('{');
    const size_t close = line.find('}', open);
    if (line.find("avc:  denied") >= open || close == std::string::npos) return;
    asked_ = trim(std::string_view(line).substr(open + 1, close - open - 1));
    for (const std::string& word : split(line.substr(close + 1), ' ')) {
      const size_t equals = word.find('=');
      if (equals != std::string::npos) fields_.emplace(word.substr(0, equals), word.substr(equals + 1));
    }
  }

  std::string field(const std::string& key) const { return fields_.contains(key) ? fields_.at(key) : ""; }
  std::string source() const { return part("scontext", 2); }
  std::string target() const { return part("tcontext", 2); }
  std::string kind() const { return text(source(), " ", target(), " ", field("tclass")); }
  bool concerns_bobbin() const { return source().starts_with("bobbin") || target().starts_with("bobbin"); }
  bool is_of_a_file() const { return field("tclass") == "dir" || field("tclass").ends_with("file"); }
  bool crosses_categories() const {
    return !part("tcontext", 4).empty() && part("tcontext", 4) != part("scontext", 4);
  }

  std::string summary() const {
    const std::string object = field("path").empty() ? field("name") : field("path");
    return printable(text(field("comm"), " (", source(), ") ",
                          field("permissive") == "1" ? "would have been" : "was", " denied ", asked_, " on ",
                          field("tclass"), object.empty() ? "" : " ", object, " (", target(), ")"));
  }

 private:
  std::string part(const std::string& key, size_t index) const {
    const auto parts = split(field(key), ':');
    return index < parts.size() ? parts[index] : "";
  }

  std::string asked_;
  std::map<std::string, std::string> fields_;
};

Denial explain(const Record& record) {
  const std::string summary = record.summary();
  const bool by_job = record.source() == labels::kContainer || record.source() == labels::kRestored;
  if (by_job && record.crosses_categories())
    return {summary +
            ": that is another job's. Jobs share only what lies in a directory of the type bobbin_shared_t"};
  if (by_job && record.field("tclass") == "capability")
    return {summary + ": a job ran a setuid program, which a boolean allows",
            "setsebool -P bobbin_jobs_use_setuid on"};
  if (!record.source().starts_with("bobbin"))
    return {summary + ": if that is the NodeManager, its policy must call bobbin_nodemanager()"};
  if (record.is_of_a_file() && !record.target().starts_with("bobbin"))
    return {summary + ": if jobs are meant to use that directory, give it their type",
            command_to_share("DIRECTORY")};
  return {summary + ": Bobbin's policy does not allow that"};
}

}  // namespace

std::vector<Denial> latest_denials(std::string_view log) {
  std::vector<std::string> lines = split(log, '\n');
  std::reverse(lines.begin(), lines.end());
  std::set<std::string> kinds;
  std::vector<Denial> denials;
  for (const std::string& line : lines) {
    const Record record(line);
    if (denials.size() < kMaxDenialsShown && record.concerns_bobbin() && kinds.insert(record.kind()).second)
      denials.push_back(explain(record));
  }
  return denials;
}

std::string command_to_share(const std::string& directory) {
  std::string pattern;
  for (const char each : directory) {
    if (contains(std::string_view("\\^$.|?*+()[]{}"), each)) pattern += '\\';
    pattern += each;
  }
  return text("semanage fcontext -a -t ", labels::kShared, " ", shell_word(pattern + "(/.*)?"),
              " && restorecon -R ", shell_word(directory));
}

}  // namespace bobbin::admin
