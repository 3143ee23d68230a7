// What the tests of localization and upgrades share.
#pragma once

#include "tests/system/harness/node.h"
#include "tests/system/harness/web.h"

namespace bobbin::test {

// Writes a file in the scratch directory, and returns its path.
std::string source_file(const std::string& name, const std::string& content, mode_t mode = 0644);
std::string sha256(const std::string& content);
// Bytes that differ from place to place.
std::string pattern(size_t size);

// Starts a job that only waits, with these `NAME=URL`s, and returns once it runs.
void start_with(const std::string& id, const Words& resources, const Words& options = {});
// `bobbin localize --wait`
Outcome localize(const std::string& id, const Words& resources, const std::string& user = "root");
// What a job of `user` finds in a resource.
Outcome read_resource(const std::string& url, const std::string& user = "alice", const Words& options = {});

Json resource_of(const std::string& id, const std::string& name);
std::string in_work_dir(const std::string& id, const std::string& name);
// The sources that `bobbin cache ls` shows, sorted.
Words cached_urls(const std::string& user = "root");
// The directories of entries that are on disk.
Words cache_directories();

}  // namespace bobbin::test
