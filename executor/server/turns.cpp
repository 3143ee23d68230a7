#include "executor/server/turns.h"

namespace bobbin {
namespace {

constexpr Duration kSpell = std::chrono::milliseconds(2);

}  // namespace

void Turns::add(uid_t user, Action work) {
  if (!waiting_.contains(user)) order_.push_back(user);
  waiting_[user].push_back(std::move(work));
  if (!std::exchange(due_, true)) loop_.post([this] { take_next(); });
}

void Turns::take_next() {
  due_ = !order_.empty();
  if (!due_) return;
  const uid_t user = order_.front();
  std::deque<Action>& queue = waiting_.at(user);
  const auto began = std::chrono::steady_clock::now();
  std::exchange(queue.front(), {})();
  spent_ += std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began);
  queue.pop_front();
  order_.pop_front();
  queue.empty() ? void(waiting_.erase(user)) : order_.push_back(user);
  if (spent_ < kSpell) return loop_.post([this] { take_next(); });
  rest_ = Timer(loop_, std::exchange(spent_, {}), [this] { take_next(); });
}

}  // namespace bobbin
