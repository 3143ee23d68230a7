// How a container is to be treated, decided once from its spec. The features read these, and need not ask who
// launched it or what runs it.
#pragma once

#include "executor/api/types.h"

namespace bobbin::daemon {

struct Terms {
  // A NodeManager sees to these itself, for its own containers.
  bool is_scheduled_here = true;
  bool has_own_limits = true;
  bool has_own_directories = true;  // which Bobbin makes and deletes
  bool explains_its_end = true;     // with a status and a reason for a kill on request

  bool needs_image = false;
  bool has_fixed_paths = false;  // it sees its directories at kMovableWork and the like
  bool is_foreground = false;    // on the streams of a client that is no NodeManager
};

inline Terms terms_of(const api::Spec& spec) {
  const bool own = !spec.nodemanager;
  const bool docker = spec.isolation == Isolation::kDocker;
  return {own, own, own, own, docker, docker || spec.isolation == Isolation::kMovable, own && spec.attach};
}

}  // namespace bobbin::daemon
