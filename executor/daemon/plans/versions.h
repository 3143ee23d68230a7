// What each name leads to, through localizations, upgrades and rollbacks. It makes no system call.
#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

// All or none. A request joins one for the same name and URL that is on its way, and cancels one for another
// URL.
Result<> add_resources(Progress& progress, const std::vector<api::LocalResource>& asked, bool initial);

bool has_pending(const Progress& progress);
Resource* find_resource(Progress& progress, uint32_t number);

// Fetched, and with no earlier request for their names still pending.
std::vector<uint32_t> ready_to_link(const Progress& progress, size_t most);
Link link_to(const Container& container, const Resource& resource);

// Ends a request, which replaces the earlier ones for its name. The outcome says whether it has the link.
void settle(Progress& progress, uint32_t number, const Result<bool>& linked);
void fail_pending(Progress& progress, std::string_view why);

bool has_staged(const Progress& progress);
// Refuses half a version: since the last upgrade, a request failed that was to replace a link, or that came
// with one that is staged.
Result<> check_nothing_missing(const Progress& progress);

// Both change the roles, and leave in `swaps` what makes the work directory match.
void link_staged(Container& container);
void link_former(Container& container, bool fully_swapped);
void release_former(Progress& progress);

// For each name, its latest request.
std::vector<api::Localization> describe_resources(const Progress& progress);

}  // namespace bobbin::daemon
