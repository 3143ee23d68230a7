// The port on which Prometheus reads the metrics, if metrics.listen names one. Of HTTP it knows one request.
#pragma once

#include <list>

#include "executor/daemon/monitoring/metrics.h"
#include "executor/server/port.h"

namespace bobbin::daemon {

class Scrapes {
 public:
  Scrapes(Core core, const Metrics& metrics) : core_(core), metrics_(metrics) {}
  void open();

 private:
  struct Scrape {
    Watch socket;
    Timer deadline;
    std::string bytes;  // of the request so far, and then what is left of the response
  };
  using Place = std::list<Scrape>::iterator;

  void receive(Fd socket);
  void read(Place scrape);
  void write(Place scrape);

  Core core_;
  const Metrics& metrics_;
  Port port_{core_.loop, "metrics.listen", [this](Fd socket) { receive(std::move(socket)); }};
  std::list<Scrape> scrapes_;  // oldest first
};

}  // namespace bobbin::daemon
