// What root's modules do for the daemon, and the request that can hold any operation. The setuid program
// parses none of these. core_operations.h explains the terms.
#pragma once

#include <variant>

#include "common/core_operations.h"
#include "common/devices.h"
#include "common/docker.h"
#include "common/traffic.h"

namespace bobbin {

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

// As Launch, for a service. Safe because root only adds cgroups beneath the container's own, so its limits,
// freezing and killing cover them (cgroups/delegation.h). The service account may make more there, and the
// user may move processes among them, but not out.
struct LaunchService {
  Launch launch;
  BOBBIN_FIELDS(launch)
};

// As Launch, on a root that CRIU can rebuild. Safe because root makes files and mount points only in its own
// tmpfs.
struct LaunchMovable {
  Launch launch;
  BOBBIN_FIELDS(launch)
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

// As Signal, but sent by root. Safe because it reaches only a recorded container that root's configuration
// let run as its image's user.
struct SignalDocker {
  ContainerId id;
  int32_t leader = 0;
  int32_t signal = 0;
  BOBBIN_FIELDS(id, leader, signal)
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
  std::string login;  // for a pull: NAME:PASSWORD in base64, which is given to the image's registry alone
  BOBBIN_FIELDS(verb, subject, detail, login)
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

enum class DumpFor : uint8_t { kMove, kFile, kCheck };
constexpr auto names_of(DumpFor /*tag*/) { return std::array{"move", "file", "check"}; }

// What a dump does about TCP connections that lead out of the container.
enum class Outside : uint8_t {
  kRefuse,  // It fails.
  kKeep,    // They wait, for a restore on this node.
  kLeave,   // They go on, and are closed in the copy.
  kBreak    // The same, but where the job has connections to itself too, these are reset now to save those.
};
constexpr auto names_of(Outside /*tag*/) { return std::array{"refuse", "keep", "leave", "break"}; }

// Writes one round of a recorded container's memory to its descriptor. From the last round until
// DiscardImages, the packets of the connections that it saved are dropped. Safe because CRIU dumps only a
// movable container's init and its children, only root can unseal them, and the connections are read from the
// job's own sockets.
struct Dump {
  ContainerId id;
  Round round;
  bool last = true;  // all of its state, while it is frozen
  DumpFor purpose = DumpFor::kMove;
  Outside outside = Outside::kRefuse;
  BOBBIN_FIELDS(id, round, last, purpose, outside)
};

// Has the saved connections of a job that is about to be killed vanish with it, so that a restore finds their
// ports free. It sets SO_LINGER on the job's own sockets, as the job could.
struct SilenceSockets {
  ContainerId id;
  BOBBIN_FIELDS(id)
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

// Waits until no CRIU is dumping the container, deletes the images kept under its id, and lets its packets
// through again.
struct DiscardImages {
  ContainerId id;
  bool keep_connections = false;  // A checkpoint of it waits to be restored.
  BOBBIN_FIELDS(id, keep_connections)
};

// Seals or unseals the caller's own bytes, from the first descriptor to the second. Safe because cargo has
// keys of its own: it can never pass for images, nor images for it.
struct Cargo {
  std::string user;
  Round round;
  bool unseal = false;
  BOBBIN_FIELDS(user, round, unseal)
};

// The last two waive trust rule 1, and are off unless Hadoop's keys turn them on.

// As Launch, on a read-only root of squashfs layers, the lowest first. The kernel parses files of the
// caller's: that is the waiver. Otherwise it is safe because:
// - the layers and the mounts' sources are opened as the user, and the sources must be on an allow-list;
// - nothing is setuid or a device there, and the job has no_new_privs;
// - root makes mount points only in its own overlay, before anything of the host's is attached.
struct LaunchRunc {
  Launch launch;
  std::vector<std::string> layers;
  std::vector<DockerMount> mounts;
  BOBBIN_FIELDS(launch, layers, mounts)
};

// Runs `tc` once, and answers with its output. The caller can slow down, or stop the shaping of, any network
// card: that is the waiver. Root builds the arguments itself, from a device's name and numbers.
struct Shape {
  TrafficRule rule;
  BOBBIN_FIELDS(rule)
};

template <class... Kinds>
std::variant<Kinds...> any_of(const std::tuple<Row<Kinds>...>& table);

}  // namespace op

using Operation = decltype(op::any_of(op::kTable));

inline const Rights& rights_of(const Operation& operation) { return op::kRights.at(operation.index()); }

// For a container that is neither a service nor Docker's.
inline Operation launch_operation(op::Launch launch) {
  if (launch.isolation == Isolation::kMovable) return op::LaunchMovable{std::move(launch)};
  return launch;
}

// Encoded, it starts with a Heading.
struct Request {
  static constexpr uint32_t kVersion = Heading::kVersion;
  uint64_t id = 0;
  Operation operation;
  BOBBIN_FIELDS(id, operation)
};

}  // namespace bobbin
