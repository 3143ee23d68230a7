// The handshake between a starting container and its monitor, over a packet socket. The init says "ready",
// the monitor records the launch and says "go", and only then may the job run: so a job that left no record
// has not run, and can safely be started again. The socket closes when the job is executed.
#pragma once

#include <string>

#include "common/start_failure.h"

namespace bobbin {

// Exit statuses that Bobbin gives to a container, beside kStatusBobbinFailed.
constexpr int kStatusUnknown = -1000;
constexpr int kStatusPreempted = -102;  // Hadoop's ContainerExitStatus.PREEMPTED
constexpr int kStatusCannotExecute = 126;
constexpr int kStatusNotFound = 127;
constexpr int kStatusKilled = 137;
constexpr int kStatusTerminated = 143;
constexpr int kStatusLost = 154;
constexpr int kStatusNotPrepared = 155;
constexpr int kStatusMoved = 156;

constexpr std::string_view kReady = "ready";
constexpr std::string_view kGo = "go";

// An init in Docker is not the monitor's child. So it keeps the socket, and says this, and later "exited
// STATUS".
constexpr std::string_view kStarted = "started";
constexpr std::string_view kExited = "exited ";

}  // namespace bobbin
