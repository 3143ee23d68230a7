// Work that waits for the daemon, or reads what the service account or another node wrote. It is done by a
// child with a time limit, and without root's privilege.
#pragma once

#include <chrono>
#include <functional>

#include "common/wire.h"
#include "executor/admin/doctor/doctor.h"

namespace bobbin::admin {

using Clock = std::chrono::steady_clock;

// What becomes of the child when the doctor is killed, or stops waiting.
enum class Alone : uint8_t {
  kDies,
  kFinishes,  // since it has things to remove
};

struct Probe {
  std::string check;
  std::string activity;  // shown on a terminal, if it takes a while
  std::chrono::milliseconds limit;
  Alone alone = Alone::kDies;
};

// Both fail with ETIMEDOUT at the limit.
Result<std::string> run_probe(const Service& service, const Probe& probe,
                              const std::function<std::string()>& work);

template <class T>
struct ProbeAnswer {
  static constexpr uint32_t kVersion = 1;
  T value;
  std::optional<Error> error;
  BOBBIN_FIELDS(value, error)
};

template <class T>
Result<T> as_service(const Node& node, const Probe& probe, const std::function<Result<T>()>& work) {
  const auto encoded = [&] {
    const Result<T> done = work();
    return wire::encode(done ? ProbeAnswer<T>{*done} : ProbeAnswer<T>{{}, done.error()});
  };
  auto answer = TRY(run_probe(node.service, probe, encoded).and_then(wire::decode<ProbeAnswer<T>>));
  if (answer.error) return Failure(*answer.error);
  return std::move(answer.value);
}

}  // namespace bobbin::admin
