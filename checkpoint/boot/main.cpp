// bobbin-connections: at boot, drops the packets of saved jobs' connections again. It is a program of its
// own, so that only nodes with checkpoints need libnftables.
#include <unistd.h>

#include "checkpoint/connections.h"

int main() {
  const auto renewed = bobbin::checkpoint::renew_silences();
  if (!renewed) (void)bobbin::write_all(STDERR_FILENO, renewed.error().message + "\n");
  return renewed ? 0 : 1;
}
