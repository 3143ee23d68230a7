// A TCP port of the daemon's. One that is taken must not keep jobs from running, so it is only tried again.
#pragma once

#include "executor/api/address.h"
#include "executor/events/loop.h"

namespace bobbin {

class Port {
 public:
  // `key` is the setting that names it.
  Port(Loop& loop, const char* key, std::function<void(Fd)> receive)
      : loop_(loop), key_(key), receive_(std::move(receive)) {}

  void open(const Address& address);

 private:
  void accept();

  Loop& loop_;
  const char* key_;
  std::function<void(Fd)> receive_;
  Watch listener_;
  Timer retry_;
  std::string last_complaint_;
};

}  // namespace bobbin
