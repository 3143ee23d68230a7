#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "common/operations.h"
#include "common/packets.h"
#include "executor/files/tree.h"

namespace bobbin::fuzz {
namespace {

std::vector<Parser>& all_parsers() {
  static std::vector<Parser> all;
  return all;
}

void write_seeds(const Fd& directory, const Parser& parser, bool good) {
  const char choice = static_cast<char>(&parser - all_parsers().data());
  size_t number = 0;
  for (const std::string& seed : good ? parser.seeds() : parser.bad_seeds()) {
    const std::string name = text(parser.name, good ? "-" : "-bad-", number++);
    const Fd file = must(open_beneath(directory, name, O_WRONLY | O_CREAT | O_TRUNC, 0644));
    must(write_all(file.get(), choice + seed));
    if (parser.check(seed) != good) violated(text("the seed ", name, good ? " is refused" : " is accepted"));
  }
}

void write_seeds(const Fd& directory) {
  for (const Parser& parser : all_parsers()) {
    for (const bool good : {true, false}) write_seeds(directory, parser, good);
  }
}

}  // namespace

Parsers::Parsers(std::initializer_list<Parser> parsers) {
  all_parsers().insert(all_parsers().end(), parsers);
}

void violated(std::string_view property, const char* file, int line) {
  (void)write_all(STDERR_FILENO, text(file, ":", line, ": violated: ", printable(property), "\n"));
  std::abort();
}

// Not through printable(), which is itself under test.
bool is_printable(std::string_view value) {
  unsigned char before = 0;
  for (const unsigned char each : value) {
    if (each < ' ' || each == 0x7f || (before == 0xc2 && each >= 0x80 && each < 0xa0)) return false;
    before = each;
  }
  return true;
}

void check_refusal(const Error& error) {
  REQUIRE(!error.message.empty());
  if (!is_printable(error.message)) violated("a control character in the message: " + error.message);
}

Strings pieces_of(std::string_view input, std::string_view mark) {
  Strings pieces;
  for (size_t end = 0; (end = input.find(mark)) != std::string_view::npos;
       input.remove_prefix(end + mark.size()))
    pieces.emplace_back(input.substr(0, end));
  pieces.emplace_back(input);
  return pieces;
}

const std::string& scratch() {
  static const struct Scratch {
    Scratch() { REQUIRE(mkdtemp(path.data()) != nullptr); }
    ~Scratch() { (void)delete_tree(path, false); }
    std::string path = text(getenv("TMPDIR") != nullptr ? getenv("TMPDIR") : "/tmp", "/bobbin-fuzz-XXXXXX");
  } made;
  return made.path;
}

Fd file_with(std::string_view content) {
  Fd file = must(own(memfd_create("input", MFD_CLOEXEC), "memfd_create"));
  must(write_all(file.get(), content));
  return file;
}

Fd socket_with(const Strings& packets) {
  FdPair ends = must(make_packet_pair());
  for (const std::string& packet : packets) {
    if (packet.empty() || !send_bytes(ends.second, packet, {}, MSG_DONTWAIT)) break;
  }
  return std::move(ends.first);
}

Strings packets_in(const Fd& socket) {
  thread_local std::vector<char> buffer(kMaxSealedBytes);
  Strings packets;
  for (std::string_view packet; !(packet = receive_packet(socket, buffer).value_or("")).empty();)
    packets.emplace_back(packet);
  return packets;
}

}  // namespace bobbin::fuzz

// Salts and ids come from here. With the same ones in every run, an input that was saved fails again.
extern "C" ssize_t getrandom(void* buffer, size_t size, unsigned /*flags*/) {
  std::memset(buffer, 7, size);
  return static_cast<ssize_t>(size);
}

// libFuzzer leaves an option with two dashes alone. --seeds=DIRECTORY writes the seeds there first.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  using namespace bobbin;
  constexpr std::string_view kOption = "--seeds=";
  for (const std::string_view each : std::span(*arguments, *count)) {
    if (each.starts_with(kOption))
      fuzz::write_seeds(fuzz::must(open_path(std::string(each.substr(kOption.size())), kDirectory)));
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto& parsers = bobbin::fuzz::all_parsers();
  if (size > 0 && data[0] < parsers.size())
    parsers[data[0]].check({reinterpret_cast<const char*>(data + 1), size - 1});
  return 0;
}
