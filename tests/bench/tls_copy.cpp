// tls-copy DIRECTORY [HOST]: sends a directory's files to HOST or, with none named, receives them. It uses a
// mover's own connection, so that the peer of a live move has the same transport.
#include <netinet/in.h>
#include <unistd.h>

#include "common/directory.h"
#include "executor/peers/tls.h"

namespace bobbin::bench {
namespace {

constexpr uint16_t kPort = 7471;
constexpr uint32_t kTimeoutMs = 600'000;

Result<> send_files(const Fd& directory, const std::string& host) {
  auto link = TRY(mover::TlsLink::connect({host, kPort}, kTimeoutMs));
  std::vector<char> buffer(kMaxFrameBytes);
  for (const DirectoryEntry& entry : TRY(read_directory(directory))) {
    const Fd file = TRY(open_beneath(directory, entry.name, O_RDONLY));
    TRY(link.send(json::from(entry.name)));
    for (ssize_t count = 1; count > 0;) {
      count = read(file.get(), buffer.data(), buffer.size());
      TRY(check(count, "read ", entry.name));
      TRY(link.send_data({buffer.data(), static_cast<size_t>(count)}));
    }
  }
  TRY(link.send({}));
  return link.receive().map([](const json::Value& /*done*/) {});
}

Result<> receive_files(const Fd& directory) {
  const Fd listener = TRY(own(socket(AF_INET, SOCK_STREAM, 0), "socket"));
  const sockaddr_in address{AF_INET, htons(kPort)};
  TRY(check(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind"));
  TRY(check(listen(listener.get(), 1), "listen"));
  auto link =
      TRY(mover::TlsLink::accept(TRY(own(accept(listener.get(), nullptr, nullptr), "accept")), kTimeoutMs));
  for (json::Value name = TRY(link.receive()); !name.is_null(); name = TRY(link.receive())) {
    const Fd file =
        TRY(open_beneath(directory, TRY(json::to<std::string>(name)), O_WRONLY | O_CREAT | O_EXCL, 0600));
    for (std::string_view bytes = TRY(link.receive_data()); !bytes.empty(); bytes = TRY(link.receive_data()))
      TRY(write_all(file.get(), bytes));
  }
  return link.send({});
}

}  // namespace
}  // namespace bobbin::bench

int main(int count, char** arguments) {
  using namespace bobbin;
  const auto copied = open_path(count > 1 ? arguments[1] : "", kDirectory).and_then([&](const Fd& directory) {
    return count > 2 ? bench::send_files(directory, arguments[2]) : bench::receive_files(directory);
  });
  if (!copied) (void)write_all(STDERR_FILENO, text("tls-copy: ", copied.error().message, "\n"));
  return copied ? 0 : 1;
}
