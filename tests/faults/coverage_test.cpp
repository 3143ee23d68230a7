// No operation escapes the injector.
#include <algorithm>

#include "common/operations.h"
#include "tests/faults/sweep.h"

namespace bobbin::test {
namespace {

// A sweep fails if its scenario never comes to the part that it names.
TEST(injection, each_of_the_helpers_operations_has_a_scenario) {
  const Words swept = swept_parts();
  Words without;
  for (const Rights& row : op::kRights) without.emplace_back(row.name);
  std::erase_if(without, [&](const std::string& name) { return std::ranges::count(swept, name) > 0; });
  EXPECT_EQ(without, Words{});
}

}  // namespace
}  // namespace bobbin::test
