// The job of most scenarios: it says that it has run, and sleeps until the test ends it.
#pragma once

#include "tests/faults/sweep.h"

namespace bobbin::test {

// Where it can reach that, it also leaves a mark that outlasts its logs.
constexpr const char* kSleeperScript = "echo ran; true 2>&- >/var/opt/scratch/ran; exec /bin/sleep 10000";
constexpr int kSleepersStatus = 128 + 10;  // SIGUSR1, which nothing of Bobbin's sends by itself

// Detached, opportunistic and with every limit, as the container "job".
Command sleeper(const Words& options = {});
// Its pid once it sleeps, or 0 if the container has ended or was never accepted.
long await_sleeper(const std::string& id = "job");
long start_sleeper(const Words& options = {});
// Lines that confinement_of() has for any job of alice's, and for one that is isolated.
Words as_alice();
Words as_isolated_alice();
void expect_confined(Trial& trial, long pid, const Words& wanted, const std::string& id = "job");
// Expects its status, and that it ran once.
void end_sleeper(long pid, bool lost_its_copier = false);
void remove_job(const std::string& id = "job");

// The job runs as it does without a fault, or else it has not run and its container says why.
void play_launch(Trial& trial, const Words& options, const Words& wanted);

}  // namespace bobbin::test
