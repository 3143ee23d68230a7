// A raw connection to the daemon's socket, which shares no code with Bobbin's own client.
#pragma once

#include <optional>
#include <string>

#include "tests/system/harness/json.h"
#include "tests/system/harness/system.h"

namespace bobbin::test {

class Varlink {
 public:
  // The daemon must be running.
  explicit Varlink(const std::string& user = "root");

  // Stops quietly if the daemon hangs up.
  void send_bytes(const std::string& bytes) const;
  void stop_sending() const;
  // A method with no dot in it is one of io.bobbin.Containers. `flags` are further members, such as
  // "more":true.
  void send(const std::string& method, const std::string& parameters = "{}",
            const std::string& flags = "") const;
  // Nothing once the daemon has hung up.
  std::optional<Json> try_receive();
  Json receive();

  // The parameters of a reply that must not be an error.
  Json call(const std::string& method, const std::string& parameters = "{}");
  // The name of the error that the reply must be.
  std::string error_of(const std::string& method, const std::string& parameters = "{}");

 private:
  Descriptor socket_;
  std::string received_;
};

std::string id_parameter(const std::string& id);
// The parameters of Run. `more` are further members of the spec.
std::string run_parameters(const std::string& id, const std::string& user, const Words& command,
                           const std::string& more = "");

}  // namespace bobbin::test
