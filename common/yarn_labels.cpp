// The labels of a NodeManager's directories, which only programs without privilege make.
#include "common/fd.h"
#include "common/labels.h"

namespace bobbin::labels {

bool is_application(const std::string& scope) { return scope.starts_with(kApplication); }

Result<> make_yarn_directory(const std::string& path, mode_t mode) {
  const std::string scope = scope_of(split_path(path).name);
  return context(make_directory(AT_FDCWD, path, mode, is_application(scope) ? scope : ""), "make directory ",
                 printable(path));
}

}  // namespace bobbin::labels
