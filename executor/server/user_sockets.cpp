#include "executor/server/user_sockets.h"

#include <pthread.h>
#include <sys/ioctl.h>

#include <csignal>
#include <deque>
#include <map>
#include <mutex>

namespace bobbin::user_sockets {
namespace {

struct Heap {
  uid_t user = 0;
  std::deque<int> descriptors;  // the first is being closed
  bool has_thread = false;
};

struct Heaps {
  std::mutex lock;
  std::map<uid_t, Heap> of;
};

// Never destroyed, since a thread may outlive main().
Heaps& heaps() {
  static Heaps& all = *new Heaps;
  return all;
}

void* close_all(void* given) {
  Heap& heap = *static_cast<Heap*>(given);
  std::unique_lock held(heaps().lock);
  for (; !heap.descriptors.empty(); heap.descriptors.pop_front()) {
    Fd next(heap.descriptors.front());
    held.unlock();
    next.close();
    held.lock();
  }
  heaps().of.erase(uid_t{heap.user});
  return nullptr;
}

// Signals are the event loop's. If there is no thread to be had, the next look at the heap tries again.
void attend_to(Heap& heap) {
  if (heap.has_thread) return;
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  pthread_t thread{};
  heap.has_thread = pthread_create(&thread, nullptr, close_all, &heap) == 0;
  if (heap.has_thread) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
}

}  // namespace

// Otherwise the kernel drops an urgent byte, with its descriptors, as it reads past it.
void prepare(const Fd& socket) {
  const int yes = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_OOBINLINE, &yes, sizeof yes);
}

// A peek gives copies of the descriptors. The read then drops the originals, which are not the last.
Result<Received> receive(const Fd& socket, std::span<char> buffer) {
  Received seen = TRY(receive_bytes(socket, buffer, MSG_PEEK | MSG_DONTWAIT));
  const auto size = static_cast<ssize_t>(seen.bytes.size());
  if (!seen.truncated && size > 0)
    seen.truncated = recv(socket.get(), buffer.data(), size, MSG_DONTWAIT) != size;
  return seen;
}

void close_aside(uid_t user, std::vector<Fd> descriptors) {
  if (descriptors.empty()) return;
  const std::lock_guard held(heaps().lock);
  Heap& heap = heaps().of.try_emplace(user, Heap{user}).first->second;
  for (Fd& each : descriptors) heap.descriptors.push_back(each.release());
  attend_to(heap);
}

// Nothing more can arrive after the shutdown, and a descriptor comes with at least one byte.
void hang_up(uid_t user, Fd socket) {
  int unread = 0;
  if (shutdown(socket.get(), SHUT_RDWR) == 0 && ioctl(socket.get(), FIONREAD, &unread) == 0 && unread == 0)
    return;
  std::vector<Fd> one;
  one.push_back(std::move(socket));
  close_aside(user, std::move(one));
}

// The descriptor is taken, not copied, since there may be no room for a copy.
void hang_up(uid_t user, Watch& socket) {
  if (!socket) return;
  Fd taken = std::move(const_cast<Fd&>(socket.fd()));
  socket = {};
  hang_up(user, std::move(taken));
}

size_t unclosed_of(uid_t user) {
  const std::lock_guard held(heaps().lock);
  const auto found = heaps().of.find(user);
  return found != heaps().of.end() ? found->second.descriptors.size() : 0;
}

size_t unclosed_in_all() {
  const std::lock_guard held(heaps().lock);
  size_t count = 0;
  for (auto& [user, heap] : heaps().of) {
    attend_to(heap);
    count += heap.descriptors.size();
  }
  return count;
}

}  // namespace bobbin::user_sockets
