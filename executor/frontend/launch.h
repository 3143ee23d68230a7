// What the forms that run a container share.
#pragma once

#include "executor/frontend/layout.h"

namespace bobbin::frontend {

Result<std::string> read_given_file(const std::string& path, size_t limit);

// The container as the NodeManager's files describe it. It puts the disks that the launch needs first.
struct Described {
  api::Spec spec;
  Layout layout;
};
Result<Described> describe(Launch& form);

// For the containers that only serve a job: its localizer, a terminal. It is Hadoop's, unless root requires
// more.
Isolation lightest_isolation();

// The sources of an image's mounts must be there before it starts, so a container that runs nothing makes
// them.
Result<int> prepare_directories(const Launch& form, Described& container, const Fd& null);

// Returns the status to exit with. The job is killed if `lifeline` loses its writer.
Result<int> run(Described container, const Application& application, const Fd& lifeline);

}  // namespace bobbin::frontend
