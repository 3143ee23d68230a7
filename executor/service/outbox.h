// The service's reports, kept until the daemon has stored them.
#pragma once

#include <deque>

#include "executor/api/service.h"
#include "executor/server/server.h"

namespace bobbin::service {

class Outbox {
 public:
  explicit Outbox(Loop& loop) : loop_(loop) {}

  void add(api::Report report);
  Result<> take(const Call& call, const api::TakeReports& asked);
  bool is_empty() const { return reports_.empty(); }

 private:
  void answer();

  Loop& loop_;
  std::deque<api::Report> reports_;
  uint64_t dropped_ = 0;
  // With each one's `after`. A dead daemon's call may be read later than its successor's.
  std::vector<std::pair<Call, uint64_t>> calls_;
  bool posted_ = false;
};

}  // namespace bobbin::service
