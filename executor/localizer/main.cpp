// bobbin-localizer: downloads and unpacks one resource into the cache, or deletes from it. It also reads
// image archives, and as `bobbin-localizer rewrite` it does nothing but write one out for the engine.
#include <sys/resource.h>

#include <clocale>

#include "executor/files/serve.h"
#include "executor/localizer/confinement.h"

int main(int count, char** /*arguments*/) {
  // It runs outside any container, and an archive chooses how much memory its decompression takes.
  constexpr rlimit kMemory{1 << 30, 1 << 30};
  setrlimit(RLIMIT_DATA, &kMemory);
  umask(022);
  (void)std::setlocale(LC_CTYPE, "C.UTF-8");  // libarchive gives names in the locale's encoding
  if (count > 1) return bobbin::task::serve<bobbin::task::RewriterTask>("bobbin-localizer");
  return bobbin::task::serve<bobbin::task::LocalizerTask>("bobbin-localizer");
}
