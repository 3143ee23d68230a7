// What nodes say to each other, and what a mover and its daemon say. docs/design/architecture.md draws it.
#pragma once

#include "executor/api/moves.h"
#include "executor/json/value.h"
#include "executor/tasks/worker.h"

namespace bobbin::mover {

// ---- Between nodes, as JSON ----

constexpr uint32_t kProtocolVersion = 1;
constexpr size_t kMaxMessageBytes = 48 << 20;  // a launch context holds a command and an environment

// The container that a NodeManager has launched to take the origin's place.
struct Claimant {
  std::string user;
  std::string application;
  BOBBIN_FIELDS(user, application)
};

// Answered with a launch context. If the target later says Ready, the rounds follow.
struct Pull {
  std::string id;
  std::string name;  // of this move, and of its checkpoint
  bool live = false;
  uint32_t deadline_ms = 0;
  std::optional<Claimant> claimant;
  bool break_connections = false;
  BOBBIN_FIELDS(id, name, live, deadline_ms, claimant, break_connections)
};

// Sent on a connection of its own, again and again until it is answered with a Receipt.
struct Outcome {
  std::string id;
  uint64_t arrival = 0;  // tells the origin's container from a later one of the same id
  std::string name;
  bool committed = false;
  api::Move report;
  BOBBIN_FIELDS(id, arrival, name, committed, report)
};

struct Receipt {
  std::string overruled;  // why the target must end its copy, if it must
  std::string failure;    // the origin's own reason for giving up
  BOBBIN_FIELDS(overruled, failure)
};

// Asks the other node to pull. Answered, when that is over, with its api::Move.
struct Invitation {
  std::string id;
  uint16_t port = 0;
  api::MoveMode mode = api::MoveMode::kAuto;
  std::optional<uint32_t> deadline_ms;
  bool break_connections = false;
  BOBBIN_FIELDS(id, port, mode, deadline_ms, break_connections)
};

// A connection's first message, with one of the three.
struct Greeting {
  uint32_t version = kProtocolVersion;
  std::optional<Pull> pull;
  std::optional<Outcome> outcome;
  std::optional<Invitation> invitation;
  BOBBIN_FIELDS(version, pull, outcome, invitation)
};

struct Ready {
  bool files_only = false;  // for a restart
  BOBBIN_FIELDS(files_only)
};

// Followed by a stream of files and one of images, which the target acknowledges.
struct RoundStart {
  bool last = false;
  BOBBIN_FIELDS(last)
};

// The origin has handed the job over.
struct Go {
  bool paused = false;
  uint64_t frozen_ms = 0;  // for how long, by now
  std::string reason;      // why there was no pre-copy
  std::optional<Usage> usage;
  BOBBIN_FIELDS(paused, frozen_ms, reason, usage)
};

// ---- In a checkpoint file ----

constexpr std::string_view kFileStart = "bobbin-checkpoint ";
constexpr uint32_t kFileVersion = 1;

// In the clear. The streams that follow are sealed for both fields, so neither can be changed.
struct FileHeader {
  std::string name;
  std::string user;
  BOBBIN_FIELDS(name, user)
};

// The first stream. Then come the files, if it says so, and the images.
struct FileContext {
  bool has_files = false;
  json::Value passport;  // the launch context, under the key that exported files have
  BOBBIN_FIELDS(has_files, passport)
};

// ---- Between a mover and its daemon ----

// What a mover needs to know of the container at its end.
struct Job {
  std::string id;
  std::string user;
  std::string name;
  bool precopy = false;
  std::vector<GivenDirectory> given_directories;
  task::Unpack files;  // its roots are the work directory and the log directory, at either end
  bool files_only = false;
  op::Outside outside = op::Outside::kRefuse;
  bool only_check = false;
  bool flushes = false;  // what the job has written, to the disks
  BOBBIN_FIELDS(id, user, name, precopy, given_directories, files, files_only, outside, only_check, flushes)
};

enum class Purpose : uint8_t { kCall, kServe, kSave, kLoad };
constexpr auto names_of(Purpose /*tag*/) { return std::array{"call", "serve", "save", "load"}; }

// The first packet on a mover's standard input carries this in a memfd, and then the socket to serve, the
// file to load, or those to save to.
struct Order {
  Purpose purpose = Purpose::kCall;
  uint32_t timeout_ms = 0;
  std::string peer;
  Greeting greeting;
  Job job;
  FileContext context;
  BOBBIN_FIELDS(purpose, timeout_ms, peer, greeting, job, context)
};

enum class Verb : uint8_t {
  kHelper,   // an operation, for the daemon to pass on
  kGreeted,  // a Caller, answered with what to reply
  kBegin,    // a Ready, answered with a Job
  kFreeze,
  kHandOver,  // answered with Go
  kAccept,    // an Offer, answered with a Job once there is room, or with null if nothing is to be sent
  kGo,
  kProgress,
  kEnd
};
constexpr auto names_of(Verb /*tag*/) {
  return std::array{"helper", "greeted", "begin", "freeze", "hand_over", "accept", "go", "progress", "end"};
}

struct Caller {
  std::string host;
  Greeting greeting;
  BOBBIN_FIELDS(host, greeting)
};

struct Offer {
  std::string name;
  json::Value launch_context;
  BOBBIN_FIELDS(name, launch_context)
};

struct Tally {
  uint32_t rounds = 0;
  uint64_t bytes = 0;
  BOBBIN_FIELDS(rounds, bytes)
};

// Every packet's first descriptor is a memfd with one of these. A question has a socket for the answer next,
// and then its operation's own descriptors.
struct Note {
  static constexpr uint32_t kVersion = 2;
  Verb verb = Verb::kEnd;
  std::string json;
  std::optional<Error> error;
  std::optional<Operation> operation;
  BOBBIN_FIELDS(verb, json, error, operation)

  static Note of(Verb verb, const Result<json::Value>& content);
  Result<json::Value> content() const;
};

struct Delivery {
  Note note;
  std::vector<Fd> descriptors;
};

Result<> send_note(const Fd& socket, const Note& note, std::vector<int> descriptors = {}, int flags = 0);
// Fails with EPIPE at the end of the stream.
Result<Delivery> receive_note(const Fd& socket, int flags = 0);

}  // namespace bobbin::mover
