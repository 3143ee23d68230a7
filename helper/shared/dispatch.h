// From a request's bytes to its perform(), in the helper and in a module alike.
#pragma once

#include <functional>

#include "common/wire.h"
#include "helper/shared/audit_subject.h"
#include "helper/shared/confinement.h"
#include "helper/shared/perform.h"
#include "helper/shared/privilege.h"

namespace bobbin::helper {

// An operation that has been decoded, and described to the audit trail.
using Work = std::function<Result<>(Context&, Call&)>;

inline Result<Heading> heading_of(std::string_view request) {
  const Heading heading = TRY(wire::decode<Heading>(request.substr(0, Heading::kBytes)));
  if (heading.row >= op::kRights.size()) return fail(Cause::kInvalid, "malformed or truncated message");
  return heading;
}

template <class Kind>
struct RequestFor {
  static constexpr uint32_t kVersion = Heading::kVersion;
  Heading heading;
  Kind operation;
  BOBBIN_FIELDS(heading, operation)
};

template <class Kind>
Result<Work> decode_as(const op::Row<Kind>& /*row*/, std::string_view request, const Records& records) {
  Kind operation = TRY(wire::decode<RequestFor<Kind>>(request)).operation;
  audit::describe(audit::subject_of(operation, records));
  return [operation = std::move(operation)](Context& helper, Call& call) {
    return admit(helper, operation).and_then([&] { return perform(helper, operation, call); });
  };
}

// A program holds the code of its own rows, and of no others.
template <Module kOwn, size_t kRow = 0>
Result<Work> decode(size_t row, std::string_view request, const Records& records) {
  if constexpr (kRow == op::kRights.size()) {
    return fail(Cause::kInvalid, "not an operation of this program");
  } else {
    if constexpr (op::kRights[kRow].module == kOwn) {
      if (row == kRow) return decode_as(std::get<kRow>(op::kTable), request, records);
    }
    return decode<kOwn, kRow + 1>(row, request, records);
  }
}

}  // namespace bobbin::helper
