#include "helper/shared/records.h"

#include <sys/file.h>
#include <unistd.h>

#include "common/paths.h"
#include "common/trusted_path.h"

namespace bobbin::helper {

Result<Records> Records::open() {
  return Records(TRY(blame(Cause::kConfiguration, context(open_trusted(paths::helper_directory(), kDirectory),
                                                          "the helper's records"))));
}

Result<> Records::create(const ContainerId& id, const Record& record) const {
  const auto file = open_beneath(directory_, id.str(), O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (failed_with(file, EEXIST))
    return fail(Cause::kState, "a container with the id ", id, " already exists");
  auto written = file.and_then([&](const Fd& made) { return write_all(made.get(), encode_record(record)); });
  if (file && !written) (void)remove(id);
  return context(std::move(written), "record the container in ", paths::helper_directory());
}

Result<Record> Records::read(const ContainerId& id) const {
  auto bytes = read_beneath(directory_, id.str(), 2 * kMaxRequestBytes);
  if (failed_with(bytes, ENOENT) || (bytes && bytes->empty())) {
    return Failure(Error{text("the helper has no record of ", id), ENOENT, Cause::kNoSuchContainer});
  }
  return context(decode_record(TRY(std::move(bytes))), "the helper's record of ", id);
}

Result<Fd> Records::lock(const ContainerId& id) const {
  Fd file = TRY(open_beneath(directory_, id.str(), O_RDONLY));
  TRY(check(flock(file.get(), LOCK_EX), "lock the record of ", id));
  return file;
}

Result<> Records::remove(const ContainerId& id) const {
  if (unlinkat(directory_.get(), id.str().c_str(), 0) == 0 || errno == ENOENT) return {};
  return fail_with_errno(errno, "remove the record of ", id);
}

}  // namespace bobbin::helper
