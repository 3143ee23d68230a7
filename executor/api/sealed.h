// A message for a process that the helper starts. Root passes the descriptor on without reading it.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/wire.h"

namespace bobbin {

template <class Message>
Result<Fd> seal(const Message& message) {
  Fd file = TRY(own(memfd_create("bobbin", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
  TRY(write_all(file.get(), wire::encode(message)));
  TRY(check(lseek(file.get(), 0, SEEK_SET), "lseek"));
  TRY(check(fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL),
            "seal a memfd"));
  return file;
}

}  // namespace bobbin
