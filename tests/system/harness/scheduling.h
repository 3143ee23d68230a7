// What the tests of preemption share.
#pragma once

#include "tests/system/harness/node.h"

namespace bobbin::test {

constexpr const char* kLoad = "/var/opt/bobbin/tests/load";
constexpr long kMiB = 1 << 20;

// Options of `bobbin run`. An empty amount is not asked for.
Words guaranteed(const std::string& cpus, const std::string& memory = "");
Words opportunistic(const std::string& cpus, const std::string& memory = "");

// Submits a job that never ends, and that may have to wait.
void submit(const std::string& id, const Words& options);
// Starts a job that fills memory with "random" or "sparse" data, and checks it when the gate opens.
void start_holding(const std::string& id, const std::string& data, long mebibytes, const Gate& gate,
                   const Words& options);
void end_job(const std::string& id);

// Such as "a:RUNNING b:PAUSED", for every container that is not COMPLETE.
std::string states();
long usage_of(const std::string& id, const std::string& figure);
// Waits for its end.
void expect_preempted(const std::string& id, const std::string& reason);
void expect_intact(const std::string& id);

bool has_swap();
// What `bobbin doctor` prints, whatever its verdict.
std::string doctors_report();

}  // namespace bobbin::test
