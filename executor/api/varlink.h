// Varlink's messages: JSON objects on a stream socket, each ended by a NUL.
#pragma once

#include <sys/un.h>

#include "common/fd.h"
#include "executor/json/value.h"

namespace bobbin::varlink {

// Room for a command and an environment at the kernel's own limit. Others have no need to send more than an
// id.
constexpr size_t kMaxManagerRequestBytes = 16 << 20;
constexpr size_t kMaxUserRequestBytes = 64 << 10;

struct Request {
  std::string method;
  json::Value parameters;
  bool more = false;
  bool oneway = false;
  BOBBIN_FIELDS(method, parameters, more, oneway)
};

struct Response {
  json::Value parameters;
  bool continues = false;
  std::optional<std::string> error;
  BOBBIN_FIELDS(parameters, continues, error)
};

std::string frame(const Request& request);
std::string frame(Response response);

Response to_response(const Error& error);
// Varlink's own error for this, with Bobbin's message and cause added.
Response invalid_parameter(const std::string& name, const Error& error);
Error to_error(const Response& response);

// The daemon's socket, named through its directory's descriptor, since an address holds only 107 bytes.
struct Address {
  Fd directory;
  sockaddr_un name{};
  const struct sockaddr* get() const { return reinterpret_cast<const struct sockaddr*>(&name); }
};
Result<Address> daemon_address();

}  // namespace bobbin::varlink
