// What the setuid program does for the daemon. The rest of operation_table.h is in operations.h.
//
// The daemon may be hostile. Beside each operation stands the reason why it is safe even so. A "permitted
// user" is one whom root's configuration allows: never root, a banned user, or a uid below min.user.id.
// A "recorded container" is one that Launch wrote into root's own directory; the helper takes its user and
// its cgroups from that record, never from the request.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/fields.h"
#include "common/ids.h"
#include "common/operation_table.h"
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
// - it joins that process's namespaces only if no one but root can have arranged them
// (helper/shared/namespaces.h).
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

// Signals a process group. Safe because it is sent as the recorded container's user, and only while the
// group's leader is in that container's cgroup.
struct Signal {
  static constexpr int32_t kEveryProcess = INT32_MIN;  // as `leader`: each one in the cgroup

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

}  // namespace op

constexpr size_t kMaxRequestBytes = 64 << 10;
constexpr size_t kMaxOutputBytes = 128 << 10;
constexpr size_t kMaxReplyBytes = kMaxRequestBytes + kMaxOutputBytes;

// A request is one packet on the helper's standard input: this, and then the operation. Its first descriptor
// is a socket for the reply, so the caller sees that socket close if whoever works on the request dies. The
// operation's own descriptors follow.
struct Heading {
  static constexpr uint32_t kVersion = 2;
  static constexpr size_t kBytes = 13;
  uint64_t id = 0;
  uint8_t row = 0;  // of op::kTable
  BOBBIN_FIELDS(id, row)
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
