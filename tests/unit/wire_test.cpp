#include "common/wire.h"

#include "common/operations.h"
#include "executor/api/sealed.h"
#include "executor/job/plan.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

ContainerId id() { return ok(ContainerId::parse("c_17")); }

op::Launch launch() {
  return {id(),
          "alice",
          Isolation::kMovable,
          ExecutionType::kOpportunistic,
          {uint64_t{1} << 40, 1500, 64},
          {"/sys/fs/cgroup/a", ""},
          {{"/work", 0710, false}},
          {{"/from", "/to", 0750}},
          -7,
          "/pid\xff"};
}

// One request for each operation.
Strings requests() {
  const std::vector<Operation> operations = {
      op::CheckUser{"alice"},
      op::MakeDirectories{"bob", {{"/a"}, {"/b", 0700, false}}},
      launch(),
      op::Signal{id(), 4242, 15},
      op::Freeze{id()},
      op::Thaw{id()},
      op::Kill{id()},
      op::Release{id()},
      op::StartWorker{"carol"},
      op::SetAllocation{id(), {1 << 20, 500, 9}, ExecutionType::kOpportunistic},
      op::Reclaim{id()},
      op::DenyDevices{id(), DeviceModule::kGpu, {{DeviceKind::kBlock, 195, 1}}},
      op::SetLinks{id()},
      op::StartLocalizer{"dave"},
      op::LaunchDocker{launch(), {.image = "a", .mounts = {{"/a", "/b", true}}, .host_pid = true}, "/logs"},
      op::ReleaseDocker{id()},
      op::LoadImage{"erin", "/a.tar"},
      op::Docker{DockerVerb::kKill, "c_17", "15"},
      op::DockerShell{id(), Shell::kSh},
      op::CheckCriu{},
      op::Dump{id(), {id(), 3}, false, op::DumpFor::kFile, op::Outside::kKeep},
      op::ReceiveDump{id(), "frank", {id(), 1}},
      op::Restore{launch()},
      op::DiscardImages{id()},
      op::Cargo{"grace", {id(), 1}, true},
      op::LaunchService{launch()},
      op::Exec{id(), ExecutionType::kOpportunistic},
      op::SwapIn{id()},
      op::Unmount{"heidi", "/work/bucket"},
      op::SignalDocker{id(), 4242, 15},
      op::LaunchMovable{launch()},
      op::SilenceSockets{id()},
      op::LaunchRunc{launch(), {"/a.sqsh"}},
      op::Shape{{TrafficVerb::kShowRoot, "eth0"}}};
  EXPECT_EQ(operations.size(), std::variant_size_v<Operation>);
  Strings encoded;
  for (const Operation& operation : operations) encoded.push_back(wire::encode(Request{99, operation}));
  return encoded;
}

void expect_refused(const std::string& bytes) {
  const Note note(test::quote(bytes));
  EXPECT_EQ(error_of(wire::decode<Request>(bytes)).cause, Cause::kInvalid);
}

// The version and the request's id come before it.
constexpr size_t kOperationOffset = 12;

TEST(wire, every_operation_round_trips) {
  size_t index = 0;
  for (const auto& bytes : requests()) {
    const Request request = ok(wire::decode<Request>(bytes));
    EXPECT_EQ(request.id, 99);
    EXPECT_EQ(request.operation.index(), index++);
    EXPECT_EQ(wire::encode(request), bytes);
  }
}

TEST(wire, no_request_that_starts_a_job_is_sent_to_the_helper_twice) {
  for (const std::string& bytes : requests()) {
    const Operation operation = ok(wire::decode<Request>(bytes)).operation;
    const bool starts = std::visit(
                            [](const auto& asked) {
                              return requires { asked.launch; };
                            },
                            operation) ||
                        std::holds_alternative<op::Launch>(operation) ||
                        std::holds_alternative<op::Exec>(operation);
    EXPECT(!starts || rights_of(operation).manner == Manner::kOnce);
  }
}

TEST(wire, a_launch_arrives_with_every_field) {
  const auto got =
      std::get<op::Launch>(ok(wire::decode<Request>(wire::encode(Request{1, launch()}))).operation);
  EXPECT_EQ(text(got.id, " ", got.user, " ", got.inherit_from, " ", got.pid_file), "c_17 alice -7 /pid\xff");
  EXPECT(got.isolation == Isolation::kMovable && got.execution_type == ExecutionType::kOpportunistic);
  EXPECT(got.limits.fields() == launch().limits.fields());
  EXPECT_EQ(got.borrowed_cgroups, launch().borrowed_cgroups);
  EXPECT(got.directories.at(0).fields() == launch().directories.at(0).fields());
  EXPECT(got.binds.at(0).fields() == launch().binds.at(0).fields());
}

TEST(wire, an_error_crosses_with_its_errno_and_cause) {
  const Error sent{"open x: Permission denied", EACCES, Cause::kDirectory};
  const Reply reply = ok(wire::decode<Reply>(wire::encode(Reply{5, sent})));
  EXPECT(reply.error && reply.error->fields() == sent.fields());
  EXPECT(!ok(wire::decode<Reply>(wire::encode(Reply{5}))).error);
}

TEST(wire, every_truncation_and_a_trailing_byte_are_refused) {
  for (const auto& bytes : requests()) {
    for (size_t size = 0; size < bytes.size(); ++size) expect_refused(bytes.substr(0, size));
    expect_refused(bytes + '\0');
  }
}

// So no two byte strings mean the same request, and nothing in one goes unread.
TEST(wire, a_damaged_request_is_refused_or_encodes_to_the_same_bytes) {
  Random random(4);
  size_t decoded = 0;
  for (const auto& original : requests()) {
    for (int round = 0; round < 2000; ++round) {
      const std::string bytes = random.mutated(original);
      const auto request = wire::decode<Request>(bytes);
      request ? EXPECT_EQ(wire::encode(*request), bytes) : expect_refused(bytes);
      decoded += request ? 1 : 0;
    }
  }
  EXPECT_GE(decoded, 1000);
}

TEST(wire, an_operation_outside_the_table_is_refused) {
  std::string bytes = requests().back();
  for (size_t index = std::variant_size_v<Operation>; index < 256; ++index) {
    bytes.at(kOperationOffset) = static_cast<char>(index);
    expect_refused(bytes);
  }
}

TEST(wire, an_enum_outside_its_range_is_refused) {
  std::string bytes = wire::encode(Request{1, launch()});
  bytes.at(bytes.find("alice") + 5) = static_cast<char>(names_of(Isolation{}).size());
  expect_refused(bytes);
}

TEST(wire, a_count_beyond_the_message_is_refused) {
  expect_refused(requests().front().replace(kOperationOffset + 1, 4, 4, '\xff'));
}

TEST(wire, a_bad_id_or_a_nul_never_reaches_root) {
  expect_refused(replaced(wire::encode(Request{1, op::Kill{id()}}), "c_17", "../x"));
  expect_refused(wire::encode(Request{1, op::Kill{}}));
  expect_refused(wire::encode(Request{1, op::CheckUser{std::string("root\0x", 6)}}));
}

TEST(wire, another_version_is_refused_with_the_remedy) {
  wire::Writer writer;
  writer.put(Request::kVersion + 1);
  const std::string message =
      error_of(wire::decode<Request>(writer.take() + requests().front().substr(4))).message;
  EXPECT_CONTAINS(message, text("version ", Request::kVersion + 1));
  EXPECT_CONTAINS(message, "bobbin daemon stop");
}

struct Inner {
  std::string name;
  BOBBIN_FIELDS(name)
};
struct Earlier {
  static constexpr uint32_t kVersion = 2;
  std::vector<Inner> items;
  int32_t last = 0;
  BOBBIN_FIELDS(items, last)
};
struct GrownInner {
  uint64_t added = 7;
  std::string name;
  BOBBIN_FIELDS(added, name)
};
struct Later {
  static constexpr uint32_t kVersion = 2;
  std::vector<GrownInner> items;
  std::string added = "default";
  int32_t last = 0;
  BOBBIN_FIELDS(items, added, last)
};

TEST(wire, a_tagged_record_opens_after_it_has_gained_fields_at_any_depth) {
  constexpr auto kTagged = wire::Fields::kTagged;
  const std::string stored = wire::encode(Earlier{{{"a"}, {"b"}}, -5}, kTagged);
  const Later later = ok(wire::decode_fields<Later>(stored, kTagged));
  EXPECT_EQ(text(later.items.at(1).name, later.items.at(1).added, later.added, later.last), "b7default-5");
  EXPECT_EQ(wire::encode(ok(wire::decode_fields<Earlier>(wire::encode(later, kTagged), kTagged)), kTagged),
            stored);
  for (size_t size = 0; size < stored.size(); ++size)
    EXPECT(!wire::decode_fields<Later>(stored.substr(0, size), kTagged));
}

TEST(wire, a_sealed_plan_can_be_read_but_not_changed) {
  const JobPlan plan{{"echo", std::string(300'000, 'x')}, {"A=\xff"}};
  const Fd file = ok(seal(plan));
  const JobPlan got = ok(wire::decode<JobPlan>(ok(read_all(file, kMaxPlanBytes))));
  EXPECT_EQ(got.command, plan.command);
  EXPECT_EQ(got.environment, plan.environment);
  EXPECT_EQ(pwrite(file.get(), "x", 1, 0), -1);
  EXPECT_EQ(ftruncate(file.get(), 0), -1);
}

}  // namespace
}  // namespace bobbin::test
