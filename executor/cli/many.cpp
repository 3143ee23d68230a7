#include "executor/cli/many.h"

#include <future>

#include "executor/client/client.h"

namespace bobbin::cli {

Result<std::vector<api::Container>> list_containers(
    const std::function<bool(const api::Container&)>& is_wanted) {
  auto containers = TRY(client::Client().call<api::ListReply>("List", api::ListParameters{})).containers;
  std::erase_if(containers, std::not_fn(is_wanted));
  return containers;
}

void work_in_lanes(size_t count, size_t lanes, const std::function<void(size_t index, size_t lane)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> threads;
  for (size_t lane = 0; lane < lanes; ++lane) {
    threads.push_back(std::async(std::launch::async, [&, lane] {
      for (size_t index = next++; index < count; index = next++) work(index, lane);
    }));
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace bobbin::cli
