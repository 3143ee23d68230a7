// The children's standard output and error, which the service copies to their logs.
#pragma once

#include <map>

#include "executor/api/service.h"
#include "executor/events/loop.h"
#include "executor/files/log_copy.h"
#include "executor/service/spawn.h"

namespace bobbin::service {

class ChildLogs {
 public:
  explicit ChildLogs(Loop& loop);

  // What a child must open for its two logs. It ends up writing to pipes, unless the service is short of
  // descriptors.
  Result<std::vector<Output>> open(uint32_t child, const std::string& directory);
  // Once the child has opened them.
  void follow(uint32_t child);
  // Copies the rest. False if some of its output is lost, and the log does not say so.
  bool close(uint32_t child);

 private:
  struct Stream {
    Watch pipe;
    task::LogCopy copier;
  };

  static bool copy(Stream& stream);
  static void copy_as_it_comes(Stream& stream);

  Loop& loop_;
  size_t most_children_;
  std::map<uint32_t, std::array<Stream, 2>> streams_;
};

// The path by which a child opens one of the service's pipes anew, in order to write to it.
std::string path_for_children(const Fd& pipe);
// A pipe with no writer yet, whose reads do not block.
Result<Fd> make_pipe_for_children();

}  // namespace bobbin::service
