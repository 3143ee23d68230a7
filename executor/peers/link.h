// Frames on a byte stream, which is a connection to a node or a checkpoint file. A frame is a byte for its
// kind, its length in four bytes, low byte first, and its content.
#pragma once

#include <span>

#include "executor/peers/protocol.h"

namespace bobbin::mover {

class Link {
 public:
  virtual ~Link() = default;

  Result<> send(const json::Value& message);
  // The other end's failure, if it has sent one, comes out of receive() and receive_data().
  Result<json::Value> receive(size_t limit = kMaxMessageBytes);
  void send_failure(const Error& error);

  // A stream is data frames, and then an empty one. What is received is good until the next call.
  Result<> send_data(std::string_view bytes);
  Result<std::string_view> receive_data();

  uint64_t bytes() const { return bytes_; }
  // A socket on which the other end's going shows, or -1.
  virtual int watched() const { return -1; }

 protected:
  virtual Result<> write(std::string_view bytes) = 0;
  virtual Result<> read(std::span<char> bytes) = 0;

 private:
  enum class Kind : char { kMessage = 'M', kData = 'D', kFailure = 'F' };

  Result<> send_frame(Kind kind, std::string_view content);
  Result<std::string_view> receive_frame(Kind wanted, size_t limit);

  std::string buffer_;
  uint64_t bytes_ = 0;
};

// Reads the first of its files, and writes to all.
class FileLink : public Link {
 public:
  static Result<FileLink> to_write(std::vector<Fd> files);
  static Result<FileLink> to_read(std::vector<Fd> files);

  Result<> sync() const;
  Result<> expect_end();

 private:
  explicit FileLink(std::vector<Fd> files) : files_(std::move(files)) {}
  Result<> write(std::string_view bytes) override;
  Result<> read(std::span<char> bytes) override;

  std::vector<Fd> files_;
};

}  // namespace bobbin::mover
