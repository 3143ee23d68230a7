// The command line, parsed. Only options.cpp pays for compiling CLI11.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/result.h"

namespace bobbin::cli {

struct Options;
using Command = Result<int> (*)(const Options&);

struct ServiceOptions {
  bool wanted = false;
  std::optional<std::string> timeout;
  std::optional<std::string> peers;
  std::optional<std::string> secret_file;
};

struct ChildOptions {
  std::optional<std::string> id;
  std::optional<std::string> group;
  std::optional<std::string> count;
  std::optional<std::string> stand_in;
  bool end_on_failure = false;
  bool local = false;
};

struct Options {
  Command command = nullptr;  // none if parsing has already answered, with `status`
  int status = 0;

  bool json = false;
  std::vector<std::string> ids;
  bool detach = false;
  bool opportunistic = false;
  bool guaranteed = false;
  bool movable = false;
  bool nodemanager = false;
  bool follow = false;
  bool force = false;
  bool usage = false;
  bool wait = false;
  bool prune = false;
  bool leave_running = false;
  bool keep_origin = false;
  bool break_connections = false;
  bool every = false;
  bool at_boot = false;
  bool only_check = false;
  bool cancel = false;
  bool stay = false;
  bool moved = false;
  bool checkpoints = false;
  bool quick = false;
  bool dry_run = false;
  bool swap_out = false;
  bool no_swap = false;
  bool fair = false;
  bool remove = false;
  bool open = false;
  std::optional<std::string> id;
  std::string user;
  std::optional<std::string> memory;
  std::optional<std::string> cpus;
  std::optional<std::string> pids;
  std::optional<std::string> isolation;
  std::optional<std::string> signal;
  std::optional<std::string> service_user;
  std::optional<std::string> application;
  std::optional<std::string> probation;
  std::optional<std::string> image;
  std::optional<std::string> image_file;
  std::optional<std::string> image_layout;
  std::optional<std::string> file;
  std::optional<std::string> from;
  std::optional<std::string> mode;
  std::optional<std::string> deadline;
  std::optional<std::string> listen;
  std::optional<std::string> interval;
  std::optional<std::string> count;
  std::optional<std::string> sort;
  std::optional<std::string> swap;  // empty for the default size
  std::optional<std::string> preempted_for;
  std::optional<std::string> subject;
  std::vector<std::string> targets;
  std::vector<std::string> resources;
  std::vector<std::string> mounts;
  std::vector<std::string> environment;
  std::vector<std::string> job;
  ServiceOptions service;
  ChildOptions child;
};

Options parse_options(int count, char** arguments);

// A command as its definition has it, for the manual pages and the completion.
struct Description {
  struct Option {
    std::vector<std::string> names;
    std::string value;  // such as SIZE; empty for a flag
    std::string help;
    bool is_positional = false;
    bool takes_many = false;
  };

  std::string name;
  std::string summary;
  std::string usage;
  std::string footer;
  bool takes_job = false;
  std::vector<Option> options;
  std::vector<Description> commands;
};

Description describe_program();

}  // namespace bobbin::cli
