#include "executor/api/children.h"
#include "executor/api/diagnostics.h"
#include "executor/api/moves.h"
#include "executor/api/nodemanager.h"
#include "executor/api/service.h"
#include "executor/server/interfaces.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

// The text in the first parentheses after `start`, with no comments and no inner parentheses.
Strings items_after(std::string_view start, std::string_view interface = api::kContainers,
                    bool reply = false) {
  std::string description;
  for (const auto& line : split(interface_description(interface), '\n'))
    description += line.substr(0, line.find('#'));
  EXPECT_CONTAINS(description, start);
  size_t at = description.find(start);
  at = description.find('(', reply ? description.find("->", at) : at + start.size() - 1) + 1;
  std::string inside;
  for (int depth = 1; depth > 0; ++at) {
    const char c = description.at(at);
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (depth == 1) inside += c;
  }
  Strings names = split(inside, ',');
  for (auto& name : names) name = name.substr(0, name.find(':'));
  return names;
}

template <class T>
Strings names() {
  if constexpr (Enum<T>) {
    constexpr auto kNames = names_of(T{});
    return {kNames.begin(), kNames.end()};
  } else {
    return split(T::kFieldNames, ',');
  }
}

template <class Parameters, class Answer>
void expect_method(const char* name, std::string_view interface = api::kContainers) {
  const Note note(name);
  EXPECT_EQ(items_after(text("method ", name, "("), interface), names<Parameters>());
  EXPECT_EQ(items_after(text("method ", name, "("), interface, true), names<Answer>());
}

template <class Task>
void expect_work(const char* name) {
  expect_method<api::WorkParameters<Task>, api::Nothing>(name, api::kNodeManager);
  EXPECT_EQ(items_after(text(name, "(user: string, task: "), api::kNodeManager), names<Task>());
}

TEST(interface, describes_every_field_of_every_type) {
  EXPECT_EQ(items_after("type Limits "), names<api::Limits>());
  EXPECT_EQ(items_after("type Resources "), names<api::Resources>());
  EXPECT_EQ(items_after("type Usage "), names<Usage>());
  EXPECT_EQ(items_after("type Spec "), names<api::Spec>());
  EXPECT_EQ(items_after("type Localization "), names<api::Localization>());
  EXPECT_EQ(items_after("type Container "), names<api::Container>());
  EXPECT_EQ(items_after("type Event "), names<api::Event>());
  EXPECT_EQ(items_after("type LocalResource "), names<api::LocalResource>());
  EXPECT_EQ(items_after("type CacheEntry "), names<api::CacheEntry>());
  EXPECT_EQ(items_after("type Image "), names<api::Image>());
}

TEST(interface, describes_every_value_of_every_enum) {
  EXPECT_EQ(items_after("type State "), names<State>());
  EXPECT_EQ(items_after("type ExecutionType "), names<ExecutionType>());
  EXPECT_EQ(items_after("type Isolation "), names<Isolation>());
  EXPECT_EQ(items_after("paused_by: "), names<api::PausedBy>());
  EXPECT_EQ(items_after("url: string,state: "), names<api::LocalizationState>());
  EXPECT_EQ(items_after("visibility: "), names<Visibility>());
}

TEST(interface, describes_what_each_method_takes_and_answers) {
  expect_method<api::RunParameters, api::ContainerReply>("Run");
  expect_method<api::ListParameters, api::ListReply>("List");
  for (const char* name : {"Status", "Wait", "Remove", "Commit"})
    expect_method<api::IdParameters, api::ContainerReply>(name);
  expect_method<api::PauseParameters, api::ContainerReply>("Pause");
  expect_method<api::ResumeParameters, api::ContainerReply>("Resume");
  expect_method<api::UpdateParameters, api::ContainerReply>("Update");
  expect_method<api::KillParameters, api::ContainerReply>("Kill");
  expect_method<api::SignalParameters, api::ContainerReply>("Signal");
  expect_method<api::LogsParameters, api::ContainerReply>("Logs");
  expect_method<api::LocalizeParameters, api::ContainerReply>("Localize");
  expect_method<api::UpgradeParameters, api::ContainerReply>("Upgrade");
  expect_method<api::RollbackParameters, api::ContainerReply>("Rollback");
  for (const char* name : {"ListCache", "PruneCache"}) expect_method<api::Nothing, api::CacheReply>(name);
  for (const char* name : {"ListImages", "PruneImages"}) expect_method<api::Nothing, api::ImagesReply>(name);
  expect_method<api::Nothing, api::EventReply>("Events");
  expect_method<api::Nothing, api::DaemonReply>("GetDaemon");
}

TEST(interface, each_description_names_itself_and_no_other_exists) {
  for (const auto name : {api::kContainers, api::kNodeManager, std::string_view("org.varlink.service")})
    EXPECT_CONTAINS(interface_description(name), text("\ninterface ", name, "\n"));
  EXPECT_EQ(interface_description("io.bobbin"), "");
}

TEST(interface, describes_checkpoints_and_moves) {
  EXPECT_EQ(items_after("type Origin "), names<api::Origin>());
  EXPECT_EQ(items_after("type Move "), names<api::Move>());
  EXPECT_EQ(items_after("phase: "), names<api::MovePhase>());
  expect_method<api::CheckpointParameters, api::ContainerReply>("Checkpoint", api::kMoves);
  expect_method<api::RestoreParameters, api::ContainerReply>("Restore", api::kMoves);
  expect_method<api::ImportParameters, api::ContainerReply>("Import", api::kMoves);
  expect_method<api::RelocateParameters, api::ContainerReply>("Relocate", api::kMoves);
  expect_method<api::SendAwayParameters, api::ContainerReply>("SendAway", api::kMoves);
  expect_method<api::IdParameters, api::ContainerReply>("Cancel", api::kMoves);
  expect_method<api::SettleParameters, api::ContainerReply>("Settle", api::kMoves);
}

TEST(interface, describes_services_and_their_children) {
  EXPECT_EQ(items_after("type Group ", api::kChildren), names<api::Group>());
  EXPECT_EQ(items_after("type Child ", api::kChildren), names<api::Child>());
  EXPECT_EQ(items_after("name: string,state: ", api::kChildren), names<GroupState>());
  expect_method<api::StartChildrenParameters, api::StartChildrenReply>("Start", api::kChildren);
  expect_method<api::StopChildrenParameters, api::Outcome>("Stop", api::kChildren);
  expect_method<api::Selection, api::Outcome>("Wait", api::kChildren);
  expect_method<api::IdParameters, api::ChildrenReply>("List", api::kChildren);
  expect_method<api::ChildLogsParameters, api::Nothing>("Logs", api::kChildren);
  EXPECT_EQ(items_after("type Report ", api::kService), names<api::Report>());
  EXPECT_EQ(items_after("kind: ", api::kService), names<api::ReportKind>());
  expect_method<api::TakeReports, api::Reports>("TakeReports", api::kService);
  expect_method<api::LaunchChildContainer, api::Nothing>("LaunchChildContainer", api::kService);
  expect_method<api::KillChildContainer, api::Nothing>("KillChildContainer", api::kService);
}

TEST(interface, describes_the_diagnostics) {
  EXPECT_EQ(items_after("type Moment ", api::kDiagnostics), names<api::Moment>());
  EXPECT_EQ(items_after("type Pressure ", api::kDiagnostics), names<Pressure>());
  EXPECT_EQ(items_after("type Load ", api::kDiagnostics), names<api::Load>());
  EXPECT_EQ(items_after("kind: ", api::kDiagnostics), names<api::LeftoverKind>());
  expect_method<api::IdParameters, api::Explanation>("Explain", api::kDiagnostics);
  expect_method<api::Nothing, api::Sample>("Sample", api::kDiagnostics);
  expect_method<api::Nothing, api::MetricsReply>("Metrics", api::kDiagnostics);
  expect_method<api::ExecParameters, api::Nothing>("Exec", api::kDiagnostics);
  expect_method<api::CollectParameters, api::CollectReply>("Collect", api::kDiagnostics);
}

TEST(interface, describes_what_container_executor_calls) {
  expect_method<api::PidSignalParameters, api::ContainerReply>("Signal", api::kNodeManager);
  expect_method<api::DenyDevicesParameters, api::Nothing>("DenyDevices", api::kNodeManager);
  expect_method<api::LinkParameters, api::Nothing>("Link", api::kNodeManager);
  EXPECT_EQ(items_after("type Device ", api::kNodeManager), names<Device>());
  EXPECT_EQ(items_after("kind: ", api::kNodeManager), names<DeviceKind>());
  EXPECT_EQ(items_after("module: ", api::kNodeManager), names<DeviceModule>());
  expect_method<api::LoadImagesParameters, api::OutputReply>("LoadImages", api::kNodeManager);
  expect_method<api::DockerParameters, api::OutputReply>("Docker", api::kNodeManager);
  expect_method<api::ShellParameters, api::ShellReply>("Shell", api::kNodeManager);
  expect_method<api::ReadParameters, api::Nothing>("Read", api::kNodeManager);
  expect_method<api::AllocationParameters, api::ContainerReply>("SetAllocation", api::kNodeManager);
  expect_method<api::PreemptParameters, api::Nothing>("Preempt", api::kNodeManager);
  expect_work<task::Delete>("Delete");
  expect_work<task::List>("List");
  expect_work<task::RemoveLinks>("RemoveLinks");
  expect_work<task::SyncSysfs>("SyncSysfs");
}

}  // namespace
}  // namespace bobbin::test
