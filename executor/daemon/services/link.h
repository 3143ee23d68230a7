// The daemon's two connections to a service. Nothing that the service does can make it wait, or hold more
// than a bounded amount.
#pragma once

#include "executor/api/service.h"
#include "executor/events/loop.h"
#include "executor/json/value.h"

namespace bobbin::daemon {

class ServiceLink {
 public:
  // Both are called from the loop, and may not destroy the link.
  struct Observer {
    std::function<void(const std::vector<api::Report>&)> heard;
    // EPIPE if the service only hung up, as it does when it ends. Nothing is heard afterwards.
    std::function<void(const Error&)> broke;
  };

  ServiceLink(Loop& loop, uid_t user, Fd reports, Fd orders, Observer observer);
  ServiceLink(const ServiceLink&) = delete;
  ServiceLink& operator=(const ServiceLink&) = delete;
  ~ServiceLink() { hang_up(); }

  // Asks once. The longer the last answer took to deal with, the later this one is asked for.
  void take_reports(const api::TakeReports& asked);
  void order(std::string_view method, json::Value parameters);
  // Hears an answer that has come and has not been read yet.
  void drain();

 private:
  using Clock = std::chrono::steady_clock;

  Result<bool> read_some();
  void receive();
  Result<> deliver();
  void flush();
  void hang_up();
  void give_up(const Error& error);

  Loop& loop_;
  uid_t user_;
  Watch reports_;
  Watch orders_;
  Observer observer_;
  Timer next_;
  Clock::time_point heard_at_ = Clock::now();
  std::string input_;
  std::string output_;
  size_t written_ = 0;
};

}  // namespace bobbin::daemon
