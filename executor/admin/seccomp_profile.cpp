#include "executor/admin/seccomp_profile.h"

#include <linux/bpf_common.h>
#include <seccomp.h>

#include <map>

#include "common/fd.h"
#include "executor/json/value.h"

namespace bobbin::admin {
namespace {

// NOLINTBEGIN(readability-identifier-naming): these are the specification's keys.
struct Comparison {
  uint32_t index = 0;
  uint64_t value = 0;
  uint64_t valueTwo = 0;
  std::string op;
  BOBBIN_FIELDS(index, value, valueTwo, op)
};

struct CallRule {
  std::vector<std::string> names;
  std::string action;
  uint16_t errnoRet = EPERM;
  std::vector<Comparison> args;
  BOBBIN_FIELDS(names, action, errnoRet, args)
};

struct Profile {
  std::string defaultAction;
  uint16_t defaultErrnoRet = EPERM;
  std::vector<std::string> architectures;
  std::vector<CallRule> syscalls;
  BOBBIN_FIELDS(defaultAction, defaultErrnoRet, architectures, syscalls)
};
// NOLINTEND(readability-identifier-naming)

template <class T>
Result<T> meaning_of(const std::string& name, std::string_view prefix,
                     const std::map<std::string, T>& known) {
  const auto found = name.starts_with(prefix) ? known.find(name.substr(prefix.size())) : known.end();
  if (found == known.end()) return fail(quote(name), " is none of the ", prefix, " values that Bobbin knows");
  return found->second;
}

Result<uint32_t> action_of(const std::string& name, uint16_t number) {
  return meaning_of<uint32_t>(name, "SCMP_ACT_",
                              {{"ALLOW", SCMP_ACT_ALLOW},
                               {"ERRNO", SCMP_ACT_ERRNO(number)},
                               {"KILL", SCMP_ACT_KILL},
                               {"KILL_THREAD", SCMP_ACT_KILL},
                               {"KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
                               {"LOG", SCMP_ACT_LOG},
                               {"TRACE", SCMP_ACT_TRACE(number)},
                               {"TRAP", SCMP_ACT_TRAP}});
}

Result<scmp_arg_cmp> condition_of(const Comparison& each) {
  const auto op = TRY(meaning_of<scmp_compare>(each.op, "SCMP_CMP_",
                                               {{"EQ", SCMP_CMP_EQ},
                                                {"NE", SCMP_CMP_NE},
                                                {"LT", SCMP_CMP_LT},
                                                {"LE", SCMP_CMP_LE},
                                                {"GT", SCMP_CMP_GT},
                                                {"GE", SCMP_CMP_GE},
                                                {"MASKED_EQ", SCMP_CMP_MASKED_EQ}}));
  return scmp_arg_cmp{each.index, op, each.value, each.valueTwo};
}

// As in runc, a call that libseccomp does not know gets the default, and two conditions on one argument make
// each condition a rule of its own.
Result<> add_rule(scmp_filter_ctx filter, const CallRule& rule, uint32_t fallback) {
  const uint32_t action = TRY(action_of(rule.action, rule.errnoRet));
  std::vector<scmp_arg_cmp> conditions;
  bool apart = false;
  for (const Comparison& each : rule.args) {
    apart = apart || std::ranges::count(conditions, each.index, &scmp_arg_cmp::arg) > 0;
    conditions.push_back(TRY(condition_of(each)));
  }
  for (const std::string& name : action == fallback ? std::vector<std::string>() : rule.names) {
    const int call = seccomp_syscall_resolve_name(name.c_str());
    for (size_t first = 0; call != __NR_SCMP_ERROR && first < (apart ? conditions.size() : 1); ++first) {
      const int added = seccomp_rule_add_array(filter, action, call, apart ? 1 : conditions.size(),
                                               conditions.data() + first);
      if (added < 0) return fail_with_errno(-added, "the rule for ", quote(name));
    }
  }
  return {};
}

}  // namespace

// Calls of an architecture that is not added end their process.
Result<std::vector<uint64_t>> compile_profile(std::string_view json) {
  const auto profile = TRY(json::parse_as<Profile>(json));
  const uint32_t fallback = TRY(action_of(profile.defaultAction, profile.defaultErrnoRet));
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(fallback), seccomp_release);
  if (!filter) return fail("libseccomp did not start");
  for (const auto& [name, token] : {std::pair{"SCMP_ARCH_X86", uint32_t{SCMP_ARCH_X86}},
                                    {"SCMP_ARCH_X32", SCMP_ARCH_X32},
                                    {"SCMP_ARCH_ARM", SCMP_ARCH_ARM}}) {
    if (contains(profile.architectures, name)) seccomp_arch_add(filter.get(), token);
  }
  for (const CallRule& rule : profile.syscalls) TRY(add_rule(filter.get(), rule, fallback));
  const Fd output = TRY(make_memory_file());
  if (const int exported = seccomp_export_bpf(filter.get(), output.get()); exported < 0)
    return fail_with_errno(-exported, "export the filter");
  const std::string bytes = TRY(read_from_start(output, BPF_MAXINSNS * sizeof(uint64_t)));
  std::vector<uint64_t> instructions(bytes.size() / sizeof(uint64_t));
  bytes.copy(reinterpret_cast<char*>(instructions.data()), instructions.size() * sizeof(uint64_t));
  return instructions;
}

}  // namespace bobbin::admin
