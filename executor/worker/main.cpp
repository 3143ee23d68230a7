// bobbin-worker: does one task in a user's files, as that user.
#include "executor/files/serve.h"
#include "executor/worker/confinement.h"

int main() { return bobbin::task::serve<bobbin::task::Task>("bobbin-worker"); }
