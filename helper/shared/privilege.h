// Giving up root, for good or for a moment. Every change of identity is verified.
#pragma once

#include "common/operation_table.h"
#include "helper/shared/users.h"

namespace bobbin::helper {

// For good: all ids, all groups, no capability.
Result<> become(const Account& account);

// For good too, but the real and saved uids are `shield`'s, so that the account cannot stop this process.
// It is for sending a signal, and no program is executed afterwards.
Result<> become_shielded(const Account& account, const Account& shield);

// For good. A host may withhold some even from root, so it keeps those of `wanted` that it has.
Result<> keep_capabilities(Capabilities wanted, Capabilities effective);
// A program that root executes gets the whole bounding set.
Result<> bound_capabilities(Capabilities kept);

// Empties the bounding set and sets no_new_privs, so that no later exec gains anything. Call it before
// become().
Result<> forbid_new_privileges();

// A session keyring survives a change of user, and whoever holds it can use the service account's keys.
Result<> leave_session_keyring();

Result<> borrow_identity(const Account& account);
void return_to_root();

// Runs `work` with the account's rights to files, and none of root's.
template <class Work>
auto acting_as(const Account& account, const Work& work) -> decltype(work()) {
  const auto borrowed = borrow_identity(account);
  auto result = borrowed ? work() : Failure(borrowed.error());
  return_to_root();
  return result;
}

}  // namespace bobbin::helper
