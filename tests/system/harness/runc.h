// Hadoop's runc runtime and traffic control, which need the VM.
#pragma once

#include "tests/system/harness/nodemanager.h"

namespace bobbin::test {

// Enables it, and writes the layers of tests/vm/make-squashfs. Returns their paths, the lowest first.
Words use_runc(const std::string& lines = "");

// As a NodeManager writes it. `mounts` and `linux` are added to those parts of the JSON.
Command runc_launch(const YarnContainer& container, const Words& layers, const std::string& mounts = "",
                    const std::string& linux = "");
std::string runc_mount(const std::string& source, const std::string& target, const std::string& mode);

// Enables it, and adds the network card "lab0" while it lives.
class ShapedCard {
 public:
  ShapedCard();
  ShapedCard(const ShapedCard&) = delete;
  ShapedCard& operator=(const ShapedCard&) = delete;
  ~ShapedCard();
};

}  // namespace bobbin::test
