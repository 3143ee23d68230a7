// What the audit trail says about a request: whom it acts as, on what, and how.
#pragma once

#include "helper/shared/audit.h"
#include "helper/shared/records.h"

namespace bobbin::helper::audit {

// Whatever more there is to say than the request's `user` and `id`. A module has its own beside its main().
inline void add(Subject& /*subject*/, const auto& /*request*/) {}

inline void add(Subject& subject, const op::MakeDirectories& request) {
  for (const GivenDirectory& each : request.directories)
    subject.object += text(subject.object.empty() ? "" : " ", each.path);
}

inline void add(Subject& subject, const op::Launch& request) { subject.detail = name_of(request.isolation); }
inline void add(Subject& subject, const op::Signal& request) { subject.detail = text(request.signal); }
inline void add(Subject& subject, const op::StartLocalizer& request) {
  subject.detail = request.user ? "private" : "public";
}

// A request that gives only an id acts as the user in root's record.
template <class Request>
Subject subject_of(const Request& request, const Records& records) {
  Subject subject;
  if constexpr (requires { request.launch; }) subject = subject_of(request.launch, records);
  if constexpr (requires { request.id; }) subject.object = request.id.str();
  if constexpr (requires { request.user; }) {
    subject.user = std::optional<std::string>(request.user).value_or("");
  } else if constexpr (requires { request.id; }) {
    subject.user = records.read(request.id).value_or(Record()).user;
  }
  add(subject, request);
  return subject;
}

}  // namespace bobbin::helper::audit
