// The audit trail (docs/reference/audit.md). A process of the helper's works on one request at a time, and
// these write the lines about that one. None fails or waits: a line that cannot be written is reported by the
// next.
#pragma once

#include <sys/types.h>

#include "common/result.h"

namespace bobbin::helper::audit {

struct Subject {
  std::string user;
  std::string object;
  std::string detail;
};

struct Position {
  std::string origin;  // the fields that name this helper and its caller
  uint64_t request = 0;
  BOBBIN_FIELDS(origin, request)
};

// Records that `caller` started the helper, and what came of that. Returns `outcome`, or else whatever is
// wrong with the trail's settings or its directory.
Result<> start(uid_t caller, Result<> outcome);

// A module writes the lines about its request, since only it can read that.
Position position();
Result<> take_over(const Position& from);

// Gives the next request its number. These write nothing.
void begin();
void name(const char* operation);
void describe(Subject subject);

// This process is about to work on the request.
void attempt();

// This process is about to take on the caller's limits or to give up root, and could then write no more. If
// it is the one that works on the request, root's part has succeeded.
void leave_root();

void conclude(const Result<>& outcome);

}  // namespace bobbin::helper::audit
