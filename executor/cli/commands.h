// The commands of `bobbin`. Each returns the exit status.
#pragma once

#include "executor/api/types.h"
#include "executor/cli/options.h"

namespace bobbin::cli {

Result<int> setup(const Options& options);
Result<int> doctor(const Options& options);
Result<int> daemon_start(const Options& options);
Result<int> daemon_stop(const Options& options);
Result<int> daemon_status(const Options& options);

Result<int> run(const Options& options);

Result<int> ps(const Options& options);
Result<int> status(const Options& options);
Result<int> events(const Options& options);
Result<int> logs(const Options& options);
Result<int> wait(const Options& options);

Result<int> top(const Options& options);
Result<int> explain(const Options& options);
Result<int> exec(const Options& options);
Result<int> metrics(const Options& options);
Result<int> gc(const Options& options);

Result<int> pause(const Options& options);
Result<int> resume(const Options& options);
Result<int> kill(const Options& options);
Result<int> update(const Options& options);
Result<int> rm(const Options& options);

Result<int> localize(const Options& options);
Result<int> upgrade(const Options& options);
Result<int> rollback(const Options& options);
Result<int> commit(const Options& options);
Result<int> cache_ls(const Options& options);
Result<int> cache_attributes(const Options& options);
Result<int> cache_prune(const Options& options);

Result<int> link(const Options& options);
Result<int> read_file(const Options& options);
Result<int> preempt(const Options& options);
Result<int> preempted(const Options& options);
Result<int> settings(const Options& options);

Result<int> checkpoint(const Options& options);
Result<int> restore(const Options& options);
Result<int> relocate(const Options& options);
Result<int> settle(const Options& options);
Result<int> drain(const Options& options);

Result<int> images(const Options& options);
Result<int> prepare(const Options& options);

Result<std::vector<api::LocalResource>> parse_resources(const Options& options);
Result<std::optional<std::string>> parse_layout(const Options& options);
Result<api::Limits> parse_limits(const Options& options);

}  // namespace bobbin::cli
