#include "common/socket.h"

#include <unistd.h>

#include <array>

namespace bobbin {
namespace {

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

void attach(msghdr& message, Control& control, std::span<const int> descriptors) {
  message.msg_control = control.bytes.data();
  message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  auto* header = reinterpret_cast<cmsghdr*>(control.bytes.data());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
}

std::vector<Fd> detach(msghdr& message) {
  std::vector<Fd> descriptors;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(header) + at, sizeof number);
      descriptors.emplace_back(number);
    }
  }
  return descriptors;
}

}  // namespace

Result<size_t> send_bytes(const Fd& socket, std::string_view bytes, std::span<const int> descriptors,
                          int flags) {
  if (descriptors.size() > kMaxDescriptors) return fail("send: more than ", kMaxDescriptors, " descriptors");
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (!descriptors.empty()) attach(message, control, descriptors);
  const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket.get(), &message, flags | MSG_NOSIGNAL));
  TRY(check(sent, "send"));
  return static_cast<size_t>(sent);
}

Result<Received> receive_bytes(const Fd& socket, std::span<char> buffer, int flags) {
  iovec data{buffer.data(), buffer.size()};
  Control control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket.get(), &message, flags | MSG_CMSG_CLOEXEC));
  TRY(check(count, "receive"));
  return Received{std::string_view(buffer.data(), count), detach(message),
                  (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0};
}

Result<ucred> peer_of(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  TRY(check(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the socket's peer"));
  return peer;
}

std::vector<int> numbers_of(std::span<const Fd> descriptors) {
  std::vector<int> numbers;
  numbers.reserve(descriptors.size());
  for (const Fd& each : descriptors) numbers.push_back(each.get());
  return numbers;
}

}  // namespace bobbin
