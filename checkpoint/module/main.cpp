// Root's module for checkpoints.
#include "helper/module/main.h"

namespace bobbin::helper::audit {

inline void add(Subject& subject, const op::Cargo& request) {
  subject.object = request.round.checkpoint.str();
  subject.detail = request.unseal ? "unseal" : "seal";
}

}  // namespace bobbin::helper::audit

int main(int count, char** arguments) {
  return bobbin::helper::run_module<bobbin::Module::kCheckpoint>({arguments, arguments + count});
}
