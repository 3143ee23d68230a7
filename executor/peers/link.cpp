#include "executor/peers/link.h"

#include <endian.h>
#include <unistd.h>

namespace bobbin::mover {
namespace {

constexpr size_t kMaxFailureBytes = 16 << 10;

Failure refused(std::string_view why) { return fail(Cause::kInvalid, "the checkpoint is refused: ", why); }

}  // namespace

Result<> Link::send_frame(Kind kind, std::string_view content) {
  const uint32_t size = htole32(content.size());
  std::string frame(1, static_cast<char>(kind));
  frame.append(reinterpret_cast<const char*>(&size), sizeof size).append(content);
  bytes_ += frame.size();
  return write(frame);
}

Result<std::string_view> Link::receive_frame(Kind wanted, size_t limit) {
  std::array<char, 5> head{};
  TRY(read(head));
  uint32_t size = 0;
  std::memcpy(&size, &head[1], sizeof size);
  size = le32toh(size);
  const bool failure = static_cast<Kind>(head[0]) == Kind::kFailure && watched() >= 0;
  if (failure ? size > kMaxFailureBytes : static_cast<Kind>(head[0]) != wanted || size > limit)
    return watched() < 0 ? refused("it was altered")
                         : fail(Cause::kInvalid, "the other node breaks the protocol");
  buffer_.resize(size);
  TRY(read(buffer_));
  bytes_ += head.size() + size;
  if (!failure) return buffer_;
  const Error error = TRY(json::parse_as<Error>(buffer_));
  return fail(error.cause, "the other node says: ", printable(error.message));
}

Result<> Link::send(const json::Value& message) { return send_frame(Kind::kMessage, json::print(message)); }

Result<json::Value> Link::receive(size_t limit) {
  return receive_frame(Kind::kMessage, limit).and_then(json::parse);
}

void Link::send_failure(const Error& error) {
  const Error shortened{error.message.substr(0, kMaxFailureBytes / 8), 0, error.cause};
  (void)send_frame(Kind::kFailure, json::print(json::from(shortened)));
}

Result<> Link::send_data(std::string_view bytes) { return send_frame(Kind::kData, bytes); }

Result<std::string_view> Link::receive_data() { return receive_frame(Kind::kData, kMaxSealedBytes); }

// A file may be a pipe. If it is not, an earlier try may have left its offset anywhere.
Result<FileLink> FileLink::to_write(std::vector<Fd> files) {
  for (const Fd& file : files) {
    if (lseek(file.get(), 0, SEEK_SET) == 0 && S_ISREG(TRY(file.status()).st_mode))
      TRY(check(ftruncate(file.get(), 0), "empty the checkpoint's file"));
  }
  FileLink link(std::move(files));
  TRY(link.write(text(kFileStart, kFileVersion, "\n")));
  return link;
}

Result<FileLink> FileLink::to_read(std::vector<Fd> files) {
  lseek(files.at(0).get(), 0, SEEK_SET);
  FileLink link(std::move(files));
  std::string line;
  for (std::array<char, 1> byte{}; line.size() < 32 && !line.ends_with('\n'); line += byte[0]) {
    if (const auto read = link.read(byte); !read && read.error().number != 0) return Failure(read.error());
  }
  const auto version = line.starts_with(kFileStart)
                           ? parse_number<uint32_t>(trim(line.substr(kFileStart.size())))
                           : std::nullopt;
  if (version == kFileVersion && line == text(kFileStart, kFileVersion, "\n")) return link;
  if (version > kFileVersion)
    return refused(text("its format is version ", *version, ", from a later Bobbin"));
  return refused("the file is not one that `bobbin checkpoint --export` wrote");
}

Result<> FileLink::write(std::string_view bytes) {
  for (const Fd& file : files_) {
    TRY(context(write_all(file.get(), bytes),
                &file == files_.data() ? "keep the checkpoint" : "export the checkpoint"));
  }
  return {};
}

Result<> FileLink::read(std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::read(files_.front().get(), bytes.data(), bytes.size());
    TRY(check(count, "read the checkpoint"));
    if (count == 0) return refused("it is cut short");
    bytes = bytes.subspan(count);
  }
  return {};
}

Result<> FileLink::sync() const {
  for (const Fd& file : files_) {
    if (fsync(file.get()) < 0 && errno != EINVAL) return check(-1, "write the checkpoint out");
  }
  return {};
}

Result<> FileLink::expect_end() {
  std::array<char, 1> byte{};
  if (read(byte)) return refused("it was altered: bytes follow its end");
  return {};
}

}  // namespace bobbin::mover
