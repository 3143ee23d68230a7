// One line on a terminal that shows how far long work has come. Elsewhere it shows nothing.
#pragma once

#include "executor/api/types.h"

namespace bobbin {

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  static bool is_wanted();
  // Clears the line if nothing is pending.
  void show(const std::vector<api::Localization>& resources);
  void show(std::string_view line);
  void clear();
  bool is_drawn() const { return drawn_; }

 private:
  bool drawn_ = false;
};

}  // namespace bobbin
