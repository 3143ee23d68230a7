// Everything that root does for the daemon. An auditor starts here.
//
// The daemon may be hostile. Beside each operation stands the reason why it is safe even so. A "permitted
// user" is one whom root's configuration allows: never root, a banned user, or a uid below min.user.id.
// A "recorded container" is one that Launch wrote into root's own directory; the helper takes its user and
// its cgroups from that record, never from the request.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/devices.h"
#include "common/docker.h"
#include "common/fields.h"
#include "common/ids.h"
#include "common/resources.h"

namespace bobbin {

enum class Isolation : uint8_t { kHadoop, kStandard, kMovable, kDocker };
constexpr auto names_of(Isolation /*tag*/) { return std::array{"hadoop", "standard", "movable", "docker"}; }

// A directory to make for a user, beneath one that the service account owns.
struct GivenDirectory {
  std::string path;
  uint32_t mode = 02750;
  bool required = true;  // a spare disk may fail
  BOBBIN_FIELDS(path, mode, required)
};

// A directory that a container sees at `target`. It is opened, and made if `mode` is set, as the
// user.
struct Bind {
  std::string source;
  std::string target;
  uint32_t mode = 0;
  BOBBIN_FIELDS(source, target, mode)
};

// One stream of a checkpoint. The caller chooses the checkpoint's name.
struct Round {
  ContainerId checkpoint;
  uint32_t number = 0;
  BOBBIN_FIELDS(checkpoint, number)
};
constexpr uint32_t kMaxRounds = 32;
constexpr size_t kMaxFrameBytes = 128 << 10;               // before it is sealed...
constexpr size_t kMaxSealedBytes = kMaxFrameBytes + 1024;  // ...and after

namespace op {

// Answers with the uid of a permitted user. It changes nothing.
struct CheckUser {
  std::string user;
  BOBBIN_FIELDS(user)
};

// Safe because the service account makes each directory itself, beneath one that it owns, and root only
// hands over a directory that the service account owns, to a permitted user.
struct MakeDirectories {
  std::string user;
  std::vector<GivenDirectory> directories;
  BOBBIN_FIELDS(user, directories)
};

// Starts Bobbin's init as a permitted user, and its monitor as the service account. Safe because:
// - root never reads the command, the environment or any descriptor but the reply socket;
// - the cgroups are new ones beneath the configured parent, or empty ones that the service account owns;
// - limits and priority are those of a process of the service account, which root reads for itself;
// - mounts change only in a new namespace, under no_new_privs, and bind only what the user can reach;
// - it joins that process's namespaces only if no one but root can have arranged them (helper/namespaces.h).
struct Launch {
  enum Descriptor : uint8_t { kStatusFile, kLifeline, kPlan, kStdin, kStdout, kStderr, kFirstFile };

  ContainerId id;
  std::string user;
  Isolation isolation = Isolation::kStandard;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  Limits limits;
  std::vector<std::string> borrowed_cgroups;  // the NodeManager's, as absolute directories
  std::vector<GivenDirectory> directories;    // as for MakeDirectories
  std::vector<Bind> binds;                    // not at Hadoop's isolation
  int32_t inherit_from = 0;                   // a pid, or 0 for the process that started the helper
  std::string pid_file;                       // only passed on to the monitor
  std::string work_dir;                       // only recorded, for SetLinks
  bool inherit_namespaces = false;            // those for mounts and the network, from that pid
  BOBBIN_FIELDS(id, user, isolation, execution_type, limits, borrowed_cgroups, directories, binds,
                inherit_from, pid_file, work_dir, inherit_namespaces)
};

// As Launch, for a service. Safe because root only adds cgroups beneath the container's own, so its limits,
// freezing and killing cover them (cgroups/delegation.h). The service account may make more there, and the
// user may move processes among them, but not out.
struct LaunchService {
  Launch launch;
  BOBBIN_FIELDS(launch)
};

// Starts Bobbin's init beside a recorded container's job, to run one more command. Safe because:
// - it becomes that container's user, under no_new_privs and the filter, whatever the container's level;
// - root joins only the namespaces of a process that a launch made, and opens nothing once it is in them;
// - root never has a pid in the container: only the init's child does.
struct Exec {
  enum Descriptor : uint8_t { kStdin, kStdout, kStderr, kPlan, kClient, kCount };

  ContainerId id;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  BOBBIN_FIELDS(id, execution_type)
};

// Signals a process group. Safe because it is sent as the recorded container's user, and only while the
// group's leader is in that container's cgroup. To one that root's configuration lets run as root, root sends
// it.
struct Signal {
  static constexpr int32_t kEveryProcess = INT32_MIN;  // as `leader`: each one in the cgroup, never as root

  ContainerId id;
  int32_t leader = 0;
  int32_t signal = 0;
  BOBBIN_FIELDS(id, leader, signal)
};

// Freeze, Thaw and Kill write fixed values into a recorded container's cgroups, which hold only what a
// permitted user started. A process must be scheduled to stop or to die, so Freeze and Kill also end its
// yielding of the CPU, and Thaw says whether that begins again.
struct Freeze {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

struct Thaw {
  ContainerId id;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  BOBBIN_FIELDS(id, execution_type)
};

struct Kill {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

// Changes the limits that are not zero, and the execution type. Safe because Launch would have taken the same
// values, and a promotion gives back only the out-of-memory score that the launch recorded.
struct SetAllocation {
  ContainerId id;
  Limits limits;
  ExecutionType execution_type = ExecutionType::kGuaranteed;
  BOBBIN_FIELDS(id, limits, execution_type)
};

// Swaps out a recorded container's memory, for as long as it is frozen. It touches no other cgroup.
struct Reclaim {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

// Has the kernel read a recorded container's memory back from swap. Safe because root only gives advice, for
// processes that it holds by pidfd and finds in that container's cgroup, and sees none of their bytes.
struct SwapIn {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

// Removes a record and the cgroups that Launch made. Safe because the kernel removes none that holds a
// process.
struct Release {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

// Starts Bobbin's worker as a permitted user. Safe because root reads none of its descriptors.
struct StartWorker {
  enum Descriptor : uint8_t { kTask, kOutput, kErrorOutput, kReport, kCount };

  std::string user;
  BOBBIN_FIELDS(user)
};

// Makes or swaps links in a recorded container's work directory, with the descriptors of StartWorker. Safe
// because root only becomes that container's user, who enters the directory and runs the worker.
struct SetLinks {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

// Starts Bobbin's localizer, with the descriptors of StartWorker: as a permitted user or, with none named, as
// the cache account. Safe because that account owns nothing but the public cache, and runs no other program.
struct StartLocalizer {
  std::optional<std::string> user;
  BOBBIN_FIELDS(user)
};

// Detaches a FUSE mount. Safe because the kernel names a permitted user as its owner, and `fusermount` lets
// that user do the same.
struct Unmount {
  std::string user;
  std::string path;
  BOBBIN_FIELDS(user, path)
};

// Keeps the cgroup YARN-HIERARCHY/ID from devices. Safe because it can only take access away, only in a
// cgroup that the service account made, and only where root's configuration enables the module. Root writes
// the BPF program for v2 itself, from the numbers alone.
struct DenyDevices {
  ContainerId id;
  DeviceModule module = DeviceModule::kDevices;
  std::vector<Device> devices;
  BOBBIN_FIELDS(id, module, devices)
};

// These need Docker to be enabled in root's configuration. Root runs the configured binary, with arguments
// that it builds itself, and with none of the caller's descriptors, environment or files.

// As Launch, with its first six descriptors. Safe because:
// - the engine starts only Bobbin's init, as a permitted user, with no capability and no new privileges;
// - whatever goes beyond that must be on an allow-list, and needs an image that root trusts;
// - a mount's source is opened as the user, and the engine gets that very file;
// - the cgroup that is recorded bears the id that the engine printed.
// Privileged containers and service mode, which are off by default, waive the first.
struct LaunchDocker {
  Launch launch;
  DockerOptions docker;
  std::string output_dir;  // if set, output goes to stdout.txt and stderr.txt there, opened as the user
  std::vector<std::string> gpu_variables;  // NAME=VALUE, for the engine's runtime
  BOBBIN_FIELDS(launch, docker, output_dir, gpu_variables)
};

// Kills a recorded Docker container, removes it from the engine, and removes its record.
struct ReleaseDocker {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

// Loads one image, with the descriptors of StartWorker. Safe because the archive is opened as a permitted
// user, and the engine reads only what the cache account's rewriter puts into root's pipe, in which nothing
// has a name.
struct LoadImage {
  std::string user;
  std::string archive;
  BOBBIN_FIELDS(user, archive)
};

// Answers with the command's output. Safe because it reaches only containers with a name of YARN's or of
// Bobbin's, removes only an image that has no name, and makes a volume only with an allowed driver.
struct Docker {
  DockerVerb verb = DockerVerb::kListImages;
  std::string subject;
  std::string detail;
  BOBBIN_FIELDS(verb, subject, detail)
};

// A shell in a recorded Docker container, if terminals are enabled; it answers with the exit status. Safe
// because the shell is confined as the job is, and the service account copies to and from the two
// descriptors.
struct DockerShell {
  ContainerId id;
  Shell shell = Shell::kBash;
  BOBBIN_FIELDS(id, shell)
};

// The rest need checkpoints to be enabled in root's configuration. To root a checkpoint is code, so CRIU's
// images lie in a directory that only root can enter, and leave and enter it only as sealed frames
// (checkpoint/seal.h), one to a packet, on sockets of the service account's.

// Answers with 1 if CRIU works and the kernel tracks dirty pages, 0 if CRIU only works. It changes nothing.
struct CheckCriu {
  BOBBIN_FIELDS()
};

// Writes one round of a recorded container's memory to its descriptor, and leaves the container as it was.
// Safe because CRIU dumps only a movable container's init and its children, and only root can unseal them.
struct Dump {
  ContainerId id;
  Round round;
  bool last = true;  // all of its state, while it is frozen
  bool compress = false;
  BOBBIN_FIELDS(id, round, last, compress)
};

// Takes a round from its descriptor. Safe because it keeps only what a helper of this cluster sealed, for
// that permitted user, checkpoint and round, following the round that it has, and only once the manifest has
// come.
struct ReceiveDump {
  ContainerId id;
  std::string user;
  Round round;
  BOBBIN_FIELDS(id, user, round)
};

// As Launch, with its first two descriptors, but from the rounds received for that id and user. Safe because:
// - CRIU mounts nothing of the caller's; it then follows no symlink, and writes only in the user's
// directories;
// - the job runs only after every file that it holds is found to be one that its user may open;
// - it keeps no group that the user has left, and no limit or priority that a launch would not give.
struct Restore {
  Launch launch;
  BOBBIN_FIELDS(launch)
};

// Waits until no CRIU is dumping the container, and deletes the images kept under its id.
struct DiscardImages {
  ContainerId id;
  BOBBIN_FIELDS(id)
};

// Seals or unseals the caller's own bytes, from the first descriptor to the second. Safe because cargo has
// keys of its own: it can never pass for images, nor images for it.
struct Cargo {
  std::string user;
  Round round;
  bool unseal = false;
  BOBBIN_FIELDS(user, round, unseal)
};

}  // namespace op

// The closed table. Anything else fails to decode.
using Operation =
    std::variant<op::CheckUser, op::MakeDirectories, op::Launch, op::Signal, op::Freeze, op::Thaw, op::Kill,
                 op::Release, op::StartWorker, op::SetAllocation, op::Reclaim, op::DenyDevices, op::SetLinks,
                 op::StartLocalizer, op::LaunchDocker, op::ReleaseDocker, op::LoadImage, op::Docker,
                 op::DockerShell, op::CheckCriu, op::Dump, op::ReceiveDump, op::Restore, op::DiscardImages,
                 op::Cargo, op::LaunchService, op::Exec, op::SwapIn, op::Unmount>;

// These cannot block, and run in the helper itself, in the order of their requests. Each of the others gets a
// child, and one that finds this many still root is refused.
template <class Kind>
constexpr bool kRunsInline = std::is_same_v<Kind, op::Freeze> || std::is_same_v<Kind, op::Thaw> ||
                             std::is_same_v<Kind, op::Kill> || std::is_same_v<Kind, op::Release>;
constexpr int kMaxRootChildren = 1024;

constexpr size_t kMaxRequestBytes = 64 << 10;
constexpr size_t kMaxOutputBytes = 128 << 10;
constexpr size_t kMaxReplyBytes = kMaxRequestBytes + kMaxOutputBytes;

// One packet on the helper's standard input. Its first descriptor is a socket for the reply, so the caller
// sees that socket close if whoever works on the request dies. The operation's own descriptors follow.
struct Request {
  static constexpr uint32_t kVersion = 2;
  uint64_t id = 0;
  Operation operation;
  BOBBIN_FIELDS(id, operation)
};

// The helper also sends one on the channel itself: when it is ready, and for a request with no reply socket.
// The first has the configuration's text, if that fits, since the file may be root's alone to read.
struct Reply {
  static constexpr uint32_t kVersion = 1;
  uint64_t id = 0;
  std::optional<Error> error;
  uint64_t value = 0;  // CheckUser: the uid
  std::string output;  // Docker's
  BOBBIN_FIELDS(id, error, value, output)
};

}  // namespace bobbin
