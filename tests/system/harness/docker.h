// A real Docker engine, for the VM's tests.
#pragma once

#include "tests/system/harness/resources.h"

namespace bobbin::test {

// Enables Docker with these further [docker] lines, and starts the engine if it must.
void use_docker(const std::string& lines = "");
// The output of a `docker` command that must succeed.
std::string docker(const Words& arguments);
// The first word of each command that the helper has given the engine.
Words engine_calls();

// Returns the path of an archive whose image prints `who`, and has the `files` in /bin.
std::string make_image(const std::string& who, const std::string& tag = "app:1", const Words& files = {});
// Options of `bobbin run`.
Words from_archive(const std::string& url, const Words& more = {});

}  // namespace bobbin::test
