#include "executor/localizer/decompressor.h"

#include <archive.h>
#include <unistd.h>
#include <zlib.h>

namespace bobbin::localizer {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBlockBytes = 128 << 10;

class Gzip : public Decompressor {
 public:
  explicit Gzip(Fd file) : stream_(gzdopen(file.release(), "r"), gzclose) {
    if (stream_) gzbuffer(stream_.get(), kBlockBytes / 2);
  }

  Result<std::string_view> read() override {
    if (!stream_) return fail("zlib cannot start");
    const int count = gzread(stream_.get(), block_.data(), block_.size());
    int status = Z_OK;
    const std::string_view said = gzerror(stream_.get(), &status);  // "<fd:3>: incorrect data check"
    if (status != Z_OK) return fail("gzip: ", trim(said.substr(said.find(' ') + 1)));
    return std::string_view(block_.data(), count);
  }

 private:
  std::unique_ptr<gzFile_s, decltype(&gzclose)> stream_;
  std::vector<char> block_ = std::vector<char>(kBlockBytes);
};

class Filtered : public Decompressor {
 public:
  // A filter that libarchive lacks would be run as a program, and answers with a warning here.
  Result<> start(const Fd& file, int (*support)(archive*)) {
    archive_entry* only = nullptr;
    const bool good = support(stream_.get()) == ARCHIVE_OK &&
                      archive_read_support_format_raw(stream_.get()) == ARCHIVE_OK &&
                      archive_read_open_fd(stream_.get(), file.get(), kBlockBytes) == ARCHIVE_OK &&
                      archive_read_next_header(stream_.get(), &only) == ARCHIVE_OK;
    return good ? Result<>() : failure();
  }

  Result<std::string_view> read() override {
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(stream_.get(), &bytes, &size, &offset);
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF) return failure();
    return status == ARCHIVE_EOF ? ""sv : std::string_view(static_cast<const char*>(bytes), size);
  }

 private:
  Failure failure() const {
    const char* message = archive_error_string(stream_.get());
    return fail(message != nullptr ? message : "the compressed data is damaged");
  }

  std::unique_ptr<archive, int (*)(archive*)> stream_{archive_read_new(), archive_read_free};
};

}  // namespace

// pzstd starts with a frame that is to be skipped.
Result<std::unique_ptr<Decompressor>> Decompressor::open(const Fd& file) {
  std::array<char, 10> start{};
  TRY(check(pread(file.get(), start.data(), start.size(), 0), "read"));
  const std::string_view magic(start.data(), start.size());
  if (magic.starts_with("\x1f\x8b")) return std::make_unique<Gzip>(TRY(file.duplicate()));
  const bool zstd = magic.starts_with("\x28\xb5\x2f\xfd") || magic.starts_with("\x50\x2a\x4d\x18");
  const bool bzip2 = magic.starts_with("BZh") && magic.ends_with("1AY&SY");
  if (!zstd && !bzip2 && !magic.starts_with("\3757zXZ\0"sv)) return nullptr;
  auto filtered = std::make_unique<Filtered>();
  TRY(filtered->start(file, zstd    ? archive_read_support_filter_zstd
                            : bzip2 ? archive_read_support_filter_bzip2
                                    : archive_read_support_filter_xz));
  return filtered;
}

}  // namespace bobbin::localizer
