// What each name leads to, through localizations, upgrades and rollbacks. It makes no system call.
#pragma once

#include "executor/daemon/state/container.h"

namespace bobbin::daemon {

// All or none. A request joins one for the same name and URL that is on its way, and cancels one for another
// URL.
Result<> add_resources(ResourcePart& resources, const std::vector<api::LocalResource>& asked, bool initial);

bool has_pending(const ResourcePart& resources);
Resource* find_resource(ResourcePart& resources, uint32_t number);

// Fetched, and with no earlier request for their names still pending.
std::vector<uint32_t> ready_to_link(const ResourcePart& resources, size_t most);
Link link_to(const Record& record, const Terms& terms, const Resource& resource);

// Ends a request, which replaces the earlier ones for its name. The outcome says whether it has the link.
void settle(ResourcePart& resources, uint32_t number, const Result<bool>& linked);
void fail_pending(ResourcePart& resources, std::string_view why);

bool has_staged(const ResourcePart& resources);
// Refuses half a version: since the last upgrade, a request failed that was to replace a link, or that came
// with one that is staged.
Result<> check_nothing_missing(const Record& record);

// Both change the roles, and leave in `swaps` what makes the work directory match.
void link_staged(Record& record, const Terms& terms);
void link_former(Record& record, const Terms& terms, bool fully_swapped);
void release_former(ResourcePart& resources);

// For each name, its latest request.
std::vector<api::Localization> describe_resources(const ResourcePart& resources);

}  // namespace bobbin::daemon
