#include "executor/api/varlink.h"

#include <sys/socket.h>

#include "common/paths.h"
#include "executor/api/types.h"

namespace bobbin::varlink {
namespace {

struct ErrorParameters {
  std::string message;
  Cause cause = Cause::kOther;
  BOBBIN_FIELDS(message, cause)
};

std::string_view error_name(Cause cause) {
  if (cause == Cause::kNoSuchContainer) return "NoSuchContainer";
  return cause == Cause::kDenied ? "PermissionDenied" : "Failed";
}

}  // namespace

std::string frame(const Request& request) { return json::print(json::from(request)) + '\0'; }

std::string frame(Response response) {
  json::Object members;
  if (response.error) members.push_back({"error", json::from(*response.error)});
  members.push_back({"parameters", std::move(response.parameters)});
  if (response.continues) members.push_back({"continues", json::from(true)});
  return json::print(json::Value(std::move(members))) + '\0';
}

Response to_response(const Error& error) {
  return {json::from(ErrorParameters{error.message, error.cause}), false,
          text(api::kContainers, ".", error_name(error.cause))};
}

Response invalid_parameter(const std::string& name, const Error& error) {
  json::Object parameters =
      json::from(ErrorParameters{"invalid parameters: " + error.message, error.cause}).members();
  parameters.push_back({"parameter", json::from(name)});
  return {json::Value(std::move(parameters)), false, "org.varlink.service.InvalidParameter"};
}

Error to_error(const Response& response) {
  const auto known = json::to<ErrorParameters>(response.parameters).value_or(ErrorParameters{});
  if (!known.message.empty()) return {known.message, 0, known.cause};
  return {text("the daemon answered ", response.error.value_or(""), " ", json::print(response.parameters),
               "; after an upgrade, run `bobbin daemon stop`")};
}

Result<Address> daemon_address() {
  Address address;
  address.directory = TRY(open_path(paths::run_directory(), O_PATH | O_DIRECTORY));
  address.name.sun_family = AF_UNIX;
  std::string path = text(paths::run_directory(), "/", paths::kSocketName);
  if (path.size() >= sizeof address.name.sun_path)
    path = text("/proc/self/fd/", address.directory.get(), "/", paths::kSocketName);
  path.copy(address.name.sun_path, sizeof address.name.sun_path - 1);
  return address;
}

}  // namespace bobbin::varlink
