// A container of the doctor's own. It asks the scheduler for no room, unless it is told to, so it neither
// waits nor makes anyone else wait.
#pragma once

#include "executor/admin/doctor/fixes.h"
#include "executor/admin/doctor/probe.h"
#include "executor/client/client.h"

namespace bobbin::admin {

constexpr auto kCanaryLimit = std::chrono::seconds(20);

// It removes itself when it ends, and this object ends it. An attached one also dies with this process.
class Canary {
 public:
  Canary(const Node& node, const std::string& user, std::vector<std::string> command);
  Canary(const Canary&) = delete;
  Canary& operator=(const Canary&) = delete;
  ~Canary();

  api::Spec& spec() { return spec_; }
  const std::string& id() const { return id_; }
  client::Client& daemon() { return daemon_; }
  // The last that the daemon said of it.
  const api::Container& latest() const { return latest_; }

  // Runs it to its end, which must be status 0, and returns its output. Fails with EBUSY if it would queue.
  Result<std::string> run();
  // Returns the pipe of its output.
  Result<Fd> start_attached();
  Result<> start_detached();
  // A method that takes only an id.
  Result<api::Container> call(std::string_view method);

 private:
  Result<Fd> attach(bool wait);
  Failure ended_early() const;

  std::string id_;
  api::Spec spec_;
  client::Client daemon_;
  api::Container latest_;
  Fd lifeline_;
};

// A name for a canary, or for one's files.
std::string canary_name();

// A canary that is not run since the node does not have the feature, or since the doctor is kept from it.
Finding skipped(std::string check, std::string_view reason);
Finding hindered(std::string check, std::string_view reason, std::string fix = "");

Finding canary_failure(const Node& node, const Probe& probe, const Error& error);
// What the canary found, or its failure.
Findings findings_of(const Node& node, const Probe& probe, const std::function<Result<Findings>()>& canary);
// The same for one that gets only the CPU which others leave, and so may be late with nothing wrong.
Findings findings_of_opportunistic(const Node& node, const Probe& probe,
                                   const std::function<Result<Findings>()>& canary);

}  // namespace bobbin::admin
