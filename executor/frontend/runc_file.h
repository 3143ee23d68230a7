// The file in which a NodeManager describes a runc container. Parsing it makes no system call.
#pragma once

#include "executor/frontend/forms.h"

namespace bobbin::frontend {

struct RuncFile {
  Launch launch;
  api::RuncLaunch runc;
  Words command;
  Words environment;
  std::string hierarchy;  // the NodeManager's, if it uses cgroups
  std::string seccomp;    // a profile in JSON, if it has one

  static Result<RuncFile> parse(std::string_view content);
};

}  // namespace bobbin::frontend
