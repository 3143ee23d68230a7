// bobbin: the command line.
#include "executor/cli/options.h"
#include "executor/client/client.h"
#include "executor/output/output.h"

int main(int count, char** arguments) {
  using namespace bobbin;
  client::occupy_standard_streams();
  const cli::Options options = cli::parse_options(count, arguments);
  if (options.command == nullptr) return options.status;
  const auto status = options.command(options);
  return status ? *status : complain(status.error());
}
