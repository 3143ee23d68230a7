// All that can happen to a container, and all that its driver can do about it.
#pragma once

#include <variant>

#include "executor/daemon/runtime/jobs.h"

namespace bobbin::daemon {

using Milliseconds = std::chrono::milliseconds;

enum class Order : uint8_t { kFreeze, kThaw, kTerminate, kKill };

namespace event {

// clang-format off
// Its start and its end.
struct Accept { bool starts = false; };
struct Recover { std::optional<bool> frozen; };  // The daemon has started. `frozen` is the kernel's word.
struct Localize {};
struct Localized {};
struct Prepared { ImagePart image; };
struct Hold { std::string awaited; Milliseconds time{}; bool is_offered = false; };  // keeps it from starting
struct HoldIsOver {};
struct Start {};
struct NotStored { std::string why; };  // of a step that was Keep::kOrWait
struct Began { Started job; };
struct Ready {};  // a service says so
struct Ended { Ending ending; std::optional<Usage> usage; std::optional<uint64_t> memory_limit; };
struct Fail { int status = 0; std::string diagnostic; };  // It has no process.
struct Released { Result<> outcome; Milliseconds waited{}; };
struct Diagnose { std::string sentence; };
struct Remove {};

// Pausing and killing. Each succeeds if the container is already as asked.
struct Pause { api::PausedBy by{}; };
struct Resume {};
struct AwaitRoom {};  // a resume that is left to the scheduler
struct Kill { Milliseconds grace{}; std::string diagnostic; std::optional<int32_t> status; };  // With no grace, no TERM.
struct Preempt { std::string reason; };  // However it ends, that counts as a preemption.
struct Answered { Order order{}; Result<> outcome; };
struct Frozen { Result<> outcome; bool in_vfork = false; };
struct Alarm {};

// Upgrades.
struct Upgrade { std::vector<std::string> command; int64_t probation_ms = 0; std::string token; std::optional<ImagePart> image; };
struct RollBack { std::string token; };
struct Commit {};
struct EndProbation {};
struct LinksSwapped { Result<> outcome; };

// Moves and checkpoints. `moves` is that part as it is to be.
struct Depart { MovePart moves; };
struct HoldStill {};  // Effort::held_still has the outcome.
struct Stay { MovePart moves; };
struct Revive { MovePart moves; std::optional<ResourcePart> resources; std::vector<std::string> command; };
struct Restore { MovePart moves; bool paused = false; };
struct Shelve {};

// Its cgroups are not yet gone.
struct ReleaseAgain { Milliseconds waited{}; };
// clang-format on

using Any = std::variant<Accept, Recover, Localize, Localized, Prepared, Hold, HoldIsOver, Start, NotStored,
                         Began, Ready, Ended, Fail, Released, ReleaseAgain, Diagnose, Remove, Pause, Resume,
                         AwaitRoom, Kill, Preempt, Answered, Frozen, Alarm, Upgrade, RollBack, Commit,
                         EndProbation, LinksSwapped, Depart, HoldStill, Stay, Revive, Restore, Shelve>;

}  // namespace event

// Beside each stands the event that brings its outcome.
namespace effect {

// clang-format off
struct Launch {};                              // Began, if the job runs, and then Ended
struct Reattach {};                            // the same, of an earlier daemon's launch
struct Give { Order order{}; };                // Answered
struct SwapLinks {};                           // LinksSwapped
struct Release { Milliseconds waited{}; };     // Released
struct After { Milliseconds delay{}; event::Any event; };
struct AwaitFrozen {};                         // Frozen, unless the next wait comes first, as for...
struct SetAlarm { Milliseconds delay{}; };     // ...Alarm
struct StopWaiting {};
struct Sync {};                                // The record is to outlive a power cut.
struct Forget { uint64_t attempt = 0; };       // its status file, if the record was stored
struct MarkRefused {};                         // if it was not
struct Log { std::string line; };
// clang-format on

using Any = std::variant<Launch, Reattach, Give, SwapLinks, Release, After, AwaitFrozen, SetAlarm,
                         StopWaiting, Sync, Forget, MarkRefused, Log>;

}  // namespace effect
}  // namespace bobbin::daemon
