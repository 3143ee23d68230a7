// Parcels that no packer writes.
#include <unistd.h>

#include "common/packets.h"
#include "common/wire.h"
#include "executor/tasks/parcel.h"
#include "executor/tasks/worker.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

Result<> unpack_one(const Scratch& into, const parcel::Entry& entry) {
  const FdPair ends = ok(make_packet_pair());
  ok(send_packet(ends.first, parcel::kEntry + wire::encode(entry)));
  ok(send_packet(ends.first, parcel::kEnd));
  const Fd output(dup(STDOUT_FILENO));
  dup2(ends.second.get(), STDOUT_FILENO);
  auto unpacked = perform(task::Unpack{.roots = {into.path(".")}}, Fd());
  dup2(output.get(), STDOUT_FILENO);
  return unpacked;
}

TEST(odd_parcel, the_earliest_time_stays_in_the_past) {
  const Scratch scratch;
  ok(unpack_one(scratch, {.path = "file", .mode = 0600, .modified_ns = INT64_MIN}));
  EXPECT_LE(ok(ok(open_path(scratch.path("file"), O_PATH)).status()).st_mtime, 0);
}

TEST(odd_parcel, a_failure_names_a_file_without_its_control_characters) {
  const std::string message = error_of(unpack_one(Scratch(), {.path = "missing/a\x1b"})).message;
  EXPECT_CONTAINS(message, "missing/a\\x1b");
  EXPECT_LACKS(message, "\x1b");
}

}  // namespace
}  // namespace bobbin::test
