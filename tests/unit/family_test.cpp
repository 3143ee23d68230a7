#include "executor/daemon/services/family.h"

#include "executor/daemon/services/journal.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

using api::ReportKind;
using daemon::Family;

uint32_t add(Family& family, uint32_t count, const std::string& group = "g", bool end_on_failure = false) {
  return ok(family.add({0, count, group, {"true"}}, end_on_failure));
}

uint32_t launch(Family& family, uint32_t count, const std::string& group = "g") {
  const uint32_t first = add(family, count, group);
  ok(family.hear({ReportKind::kLaunched, first}));
  return first;
}

void exit_with(Family& family, uint32_t child, uint8_t status) {
  ok(family.hear({ReportKind::kExited, child, status}));
}

GroupState state(const Family& family) { return family.groups().at("g").state; }

// Brings group g to the row's state through real requests and reports, and causes the row's event. Child 0 is
// its subject, and unless `empty`, another stays alive.
GroupState walk(const GroupTransition& row, bool empty) {
  Family family;
  const bool unlaunched = row.from == GroupState::kLaunching || row.event == GroupEvent::kLaunch;
  add(family, 1);
  if (!unlaunched) ok(family.hear({ReportKind::kLaunched, 0}));
  if (!empty) row.from == GroupState::kLaunching ? add(family, 1) : launch(family, 1);
  if (row.from == GroupState::kExiting) exit_with(family, launch(family, 1), 0);
  if (row.event == GroupEvent::kKilledOnRequest) ok(family.stop({.child = 0}, false));
  if (row.from == GroupState::kKilling) ok(family.stop({.group = "g"}, false));
  EXPECT_EQ(state(family), row.from);
  if (row.event == GroupEvent::kLaunch) {
    ok(family.hear({ReportKind::kLaunched, 0}));
  } else if (row.event == GroupEvent::kKill) {
    ok(family.stop({.group = "g"}, true));
  } else if (row.event == GroupEvent::kDiagnostic) {
    ok(family.hear({ReportKind::kDiagnostic, 0, {}, "news"}));
    EXPECT_EQ(family.groups().at("g").diagnostics, "news");
  } else {
    ok(family.hear({unlaunched ? ReportKind::kLaunchFailed : ReportKind::kExited, 0,
                    row.event == GroupEvent::kSucceeded ? 0 : 9}));
  }
  return state(family);
}

TEST(groups, every_transition_of_the_table_is_walked) {
  for (const GroupTransition& row : kGroupTransitions) {
    const Note note(text(name_of(row.from), " on ", name_of(row.event)));
    EXPECT_EQ(walk(row, false), row.to);
    if (row.to_if_empty != row.to) EXPECT_EQ(walk(row, true), GroupState::kDone);
    if (row.event == GroupEvent::kDiagnostic) EXPECT_EQ(row.to, row.from);
    if (row.event == GroupEvent::kKill) EXPECT_EQ(row.to, GroupState::kKilling);
    EXPECT_NE(row.from, GroupState::kDone);
  }
}

TEST(groups, the_first_failure_is_the_cause_and_ends_a_group_that_is_set_to) {
  Family family;
  ok(family.hear({ReportKind::kLaunched, add(family, 3, "g", true)}));
  launch(family, 1, "other");
  exit_with(family, 0, 0);
  EXPECT(family.take_doomed().empty());
  exit_with(family, 1, 7);
  EXPECT_EQ(family.take_doomed(), std::vector<uint32_t>{2});
  EXPECT_CONTAINS(error_of(family.add({0, 1, "g"}, false)).message, "KILLING");
  exit_with(family, 2, 143);
  EXPECT_EQ(family.groups().at("g").exit_status, 7);
  EXPECT(!ok(family.outcome_of({})));
}

TEST(groups, a_kill_that_overtakes_the_launch_waits_for_it) {
  Family family;
  add(family, 2);
  ok(family.stop({}, false));
  EXPECT(family.take_doomed().empty());
  ok(family.hear({ReportKind::kLaunched, 0}));
  EXPECT_EQ(family.take_doomed(), std::vector<uint32_t>{0, 1});
}

TEST(family, forgets_the_oldest_that_have_ended_and_never_a_live_one) {
  Family family;
  launch(family, 1, "live");
  for (int round = 0; round < 20; ++round)
    ok(family.hear({ReportKind::kLaunchFailed, add(family, 5000, text("g", round))}));
  EXPECT_LE(family.children().size(), 65'536);
  EXPECT(family.is_alive(0) && family.children().contains(100'000) && !family.children().contains(1));
  EXPECT(family.groups().contains("g19") && !family.groups().contains("g0"));
  exit_with(family, 1, 0);
  EXPECT_CONTAINS(error_of(family.add({0, 1, "g", {std::string(9 << 20, 'x')}}, false)).message, "limit");
}

TEST(family, keeps_its_counts_under_any_order_of_requests_and_reports) {
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    const Note note(text("seed ", seed));
    Random random(seed);
    Family family;
    for (int step = 0; step < 60; ++step) {
      const auto child = static_cast<uint32_t>(random.below(family.children().size() + 1));
      const std::string group = text("g", random.below(2));
      const size_t choice = random.below(10);
      if (choice == 0) (void)family.add({0, 2, group}, random.below(2) == 0);
      if (choice == 1)
        (void)(random.below(2) == 0 ? family.stop({.child = child}, true)
                                    : family.stop({.group = group}, false));
      if (choice > 1) (void)family.hear({static_cast<ReportKind>(random.below(6)), child, random.below(2)});
      size_t alive = 0;
      for (const auto& [name, each] : family.groups()) {
        EXPECT_EQ(each.state == GroupState::kDone, each.alive == 0);
        alive += each.alive;
      }
      EXPECT_EQ(alive, family.alive().size());
    }
  }
}

TEST(journal, gives_back_what_was_saved_and_drops_an_entry_that_was_cut_short) {
  const Scratch scratch;
  const Fd directory = ok(open_path(scratch.path(""), kDirectory));
  daemon::Journal journal(directory, "j");
  Family family;
  launch(family, 3);
  ok(journal.save(family));
  const size_t first_entry = scratch.read("j").size();
  exit_with(family, 1, 5);
  ok(journal.save(family));
  const std::string whole = scratch.read("j");
  for (size_t size = first_entry; size <= whole.size(); ++size) {
    scratch.write("j", whole.substr(0, size));
    Family loaded;
    ok(journal.load(loaded));
    EXPECT_EQ(loaded.reports(), size == whole.size() ? 2 : 1);
    EXPECT_EQ(loaded.children().at(1).exit_status, size == whole.size() ? 5 : kStatusUnknown);
    EXPECT_EQ(add(loaded, 1), 3);
  }
}

TEST(journal, claims_no_report_that_it_could_not_store) {
  const Scratch scratch;
  const Fd directory = ok(open_path(scratch.path(""), kDirectory));
  daemon::Journal journal(directory, "j");
  Family family;
  launch(family, 2);
  ok(journal.save(family));
  journal.erase();
  exit_with(family, 0, 5);
  error_of(journal.save(family));
  EXPECT_EQ(journal.reports(), 1);
  ok(journal.save(family));
  Family loaded;
  ok(journal.load(loaded));
  EXPECT_EQ(loaded.alive(), std::set<uint32_t>{1});
}

}  // namespace
}  // namespace bobbin::test
