#include "executor/cli/options.h"

#include <CLI/CLI.hpp>

#include "common/paths.h"
#include "executor/cli/children.h"
#include "executor/cli/commands.h"
#include "executor/output/output.h"

namespace bobbin::cli {
namespace {

// Describes one command to CLI11.
class Builder {
 public:
  Builder(CLI::App& app, Options& options) : app_(app), options_(options) {}

  Builder& does(Command command, const char* examples) {
    app_.callback([&options = options_, command] { options.command = command; });
    app_.footer(text("Examples:\n", examples));
    return *this;
  }
  Builder& flag(const char* names, bool Options::*field, const char* help) {
    app_.add_flag(names, options_.*field, help);
    return *this;
  }
  Builder& value(const char* name, const char* kind, std::optional<std::string> Options::*field,
                 const char* help) {
    app_.add_option_function<std::string>(
            name, [&target = options_.*field](const std::string& given) { target = given; }, help)
        ->type_name(kind);
    return *this;
  }
  CLI::Option* value(const char* name, const char* kind, std::optional<std::string>& target,
                     const char* help) {
    return app_
        .add_option_function<std::string>(
            name, [&target](const std::string& given) { target = given; }, help)
        ->type_name(kind);
  }
  // Not bound to the vector itself, where CLI11 would split a value such as "[a,b]".
  CLI::Option* repeated(const char* name, const char* kind, std::vector<std::string> Options::*field,
                        const char* help) {
    auto keep = [&target = options_.*field](const CLI::results_t& given) {
      return !(target = given).empty();
    };
    return app_.add_option(name, CLI::callback_t(keep), help)->type_name(kind)->take_all();
  }
  Builder& json() { return flag("--json", &Options::json, "Print JSON"); }
  Builder& ids(bool many) {
    repeated("ID", "", &Options::ids, many ? "One container or more" : "A container")
        ->required()
        ->expected(1, many ? -1 : 1)
        ->allow_extra_args(many);
    return *this;
  }
  Builder& limits() {
    return value("--memory", "SIZE", &Options::memory, "Memory limit, such as 512M or 1.5G")
        .value("--cpus", "N", &Options::cpus, "CPU limit, such as 1.5")
        .value("--pids", "N", &Options::pids, "Limit on processes and threads");
  }
  Builder& image() {
    return value("--image-file", "REGEX", &Options::image_file,
                 "Load each resource whose whole name matches, as a Docker image")
        .image_choice();
  }
  Builder& image_choice() {
    return value("--image-layout", "URL", &Options::image_layout,
                 "Fetch the layers that this node lacks from an OCI layout")
        .value("--image", "NAME", &Options::image,
               "Run this image from the archives or the layout; with none, from the engine");
  }
  Builder& deadline() {
    return value("--deadline", "TIME", &Options::deadline, "Give up after this long (default: 10m)");
  }
  Builder& mode() {
    return value("--mode", "MODE", &Options::mode,
                 "live; restart, with its files but not its memory; or auto (the default): whichever loses "
                 "no work")
        .flag("--break-connections", &Options::break_connections,
              "Move live even though that closes TCP connections that lead out of the job");
  }
  Builder& user() {
    app_.add_option("--user", options_.user, "Whom the job runs as")->type_name("NAME")->required();
    return *this;
  }
  Builder& for_plugin() {
    app_.add_flag("--nodemanager", options_.nodemanager, "The NodeManager asks")->required();
    return *this;
  }
  Builder subcommand(const char* name, const char* summary) {
    return {*app_.add_subcommand(name, summary), options_};
  }
  CLI::App& app() { return app_; }
  Options& options() { return options_; }

 private:
  CLI::App& app_;
  Options& options_;
};

void describe_run(Builder command) {
  command.does(
      run,
      "  bobbin run --user alice -- id\n"
      "  bobbin run -d --id sort1 --user alice --memory 2G --opportunistic -- sort -o out /data/big\n"
      "  bobbin run --user alice --resource app.tar=/srv/app.tar --image-file app.tar -- /app/serve\n\n"
      "The job starts in a new work directory. Exit status: the job's; 125 if Bobbin failed,\n"
      "126 if the command cannot be run, 127 if it was not found, 155 if a resource or image failed.");
  command.flag("-d,--detach", &Options::detach, "Print the id and return; output goes to `bobbin logs`");
  command.value("--id", "ID", &Options::id, "The container's name (default: random)");
  command.user().limits().flag("--opportunistic", &Options::opportunistic, "Let the container be paused");
  command.flag("--movable", &Options::movable, "The same as --isolation movable");
  command.value("--isolation", "LEVEL", &Options::isolation, "hadoop, standard (default) or movable");
  command.repeated("--env", "NAME=VALUE", &Options::environment, "Set a variable; may be repeated");
  command.repeated("--mount", "DIR[:PATH]", &Options::mounts,
                   "Share a directory of the node's, such as /tmp; may be repeated");
  command.flag("--rm", &Options::remove, "Delete its files when it ends, even if the job wrote some");
  command.repeated("--resource", "NAME=URL", &Options::resources,
                   "Put a file in the work directory first; may be repeated. See `bobbin localize --help`");
  command.value("--application", "NAME", &Options::application,
                "Share #application resources with the user's other containers of this name");
  command.image().json();
  ServiceOptions& service = command.options().service;
  command.app().add_flag("--service", service.wanted,
                         "It manages children; with no command, the stock service");
  command.value("--service-timeout", "TIME", service.timeout,
                "To be ready, and to answer a launch (default: 30s)");
  command.value("--peers", "HOST:PORT,...", service.peers,
                "Every stock service of an MPI job, this one included");
  command.value("--secret-file", "FILE", service.secret_file, "What those services know one another by");
}

void describe_child_start(Builder command) {
  ChildOptions& child = command.options().child;
  command.does(child_start, "  bobbin child start mpi -n 8 --wait -- /srv/allreduce")
      .ids(false)
      .limits()
      .json();
  command.value("-g,--group", "NAME", child.group, "The group to start or join (default: default)");
  command.value("-n", "N", child.count, "How many, on this node (default: 1)");
  command.repeated("--env", "NAME=VALUE", &Options::environment, "Set a variable; may be repeated");
  command.flag("--wait", &Options::wait,
               "Wait for them to end, and exit with the status of the first failure");
  command.app().add_flag("--end-on-failure", child.end_on_failure, "Kill the group when a member fails");
  command.app().add_flag("--local", child.local, "Do not span the service's peers");
  command.value("--stand-in", "ID", child.stand_in, "For a YARN container that stands for the child");
}

void describe_child(Builder command) {
  command.app().require_subcommand(1)->footer(
      "Examples:\n  bobbin run -d --id mpi --user alice --service\n  bobbin child start mpi -n 8 -- "
      "/srv/allreduce");
  ChildOptions& child = command.options().child;
  auto choosing = [&](Builder chooser) {
    chooser.ids(false).json().value("CHILD", "", child.id, "One child (default: all)");
    chooser.value("-g,--group", "NAME", child.group, "One group");
    return chooser;
  };
  describe_child_start(
      command.subcommand("start", "Start children, all or none, and print their ids: ... -- COMMAND..."));
  choosing(command.subcommand("stop", "End children: TERM, then KILL after a grace period"))
      .does(child_stop, "  bobbin child stop mpi --group default")
      .flag("-f,--force", &Options::force, "KILL at once");
  choosing(
      command.subcommand("wait", "Wait for children to end, and exit with the status of the first failure"))
      .does(child_wait, "  bobbin child wait mpi 3");
  command.subcommand("ls", "List groups and children")
      .does(child_ls, "  bobbin child ls mpi --json")
      .ids(false)
      .json();
  command.subcommand("logs", "Print a child's output")
      .does(child_logs, "  bobbin child logs mpi 0")
      .ids(false)
      .value("CHILD", "", child.id, "The child")
      ->required();
}

void describe_daemon(Builder command) {
  command.app().require_subcommand(1)->footer("Examples:\n  bobbin daemon status\n  bobbin daemon stop");
  command.subcommand("start", "Start it now; root's and the service account's commands do so by themselves")
      .does(daemon_start, "  bobbin daemon start")
      .json();
  command.subcommand("stop", "Stop it; containers keep running")
      .does(daemon_stop, "  bobbin daemon stop")
      .json();
  command.subcommand("status", "Say whether it is running; exit 3 if not")
      .does(daemon_status, "  bobbin daemon status --json")
      .json();
}

Builder describe_freezing(Builder command, Command action, const char* example) {
  return command.does(action, example)
      .ids(true)
      .json()
      .flag("--nodemanager", &Options::nodemanager,
            "For the YARN plug-in: the NodeManager asks, perhaps before the launch");
}

void describe_pause(Builder command) {
  describe_freezing(command, pause, "  bobbin pause sort1\n  bobbin pause sort1 --swap-out")
      .flag("--swap-out", &Options::swap_out, "Send its memory to swap now, and not only when that is wanted")
      .value("--for", "ID", &Options::preempted_for,
             "For the YARN plug-in: the container that needs its room");
}

void describe_update(Builder command) {
  command.does(update, "  bobbin update sort1 --memory 4G --cpus 2\n  bobbin update sort1 --guaranteed")
      .ids(true)
      .json()
      .limits();
  command.flag("--guaranteed", &Options::guaranteed, "Promote it, so that it is never preempted");
  command.flag("--opportunistic", &Options::opportunistic, "Demote it, so that it can be preempted");
  command.flag("--nodemanager", &Options::nodemanager, "For the YARN plug-in: YARN has made this change");
}

void describe_localize(Builder command) {
  command
      .does(
          localize,
          "  bobbin localize zk conf/zoo.cfg=/srv/zoo.cfg --wait\n"
          "  bobbin localize zk 'lib=https://example.org/lib.tar.gz#archive&public'\n\n"
          "A URL is a path, or file:, http(s): or (s)webhdfs:. After # come options, joined by &: archive,\n"
          "sha256=HEX, and one of private (the default), public and application. A new name is linked at\n"
          "once. One that exists is left alone, and its new version is staged for `bobbin upgrade`.")
      .ids(false)
      .json()
      .flag("--wait", &Options::wait, "Return when each is COMPLETED or FAILED; exit 125 if any failed");
  command.repeated("RESOURCE", "NAME=URL", &Options::resources, "One or more")
      ->required()
      ->expected(1, -1)
      ->allow_extra_args();
}

void describe_upgrade(Builder command) {
  command
      .does(upgrade,
            "  bobbin localize zk app.jar=/srv/app-2.jar --wait && bobbin upgrade zk\n"
            "  bobbin upgrade zk --probation 1m --wait -- java -jar app.jar --new-flag")
      .ids(false)
      .json()
      .image_choice()
      .value("--probation", "TIME", &Options::probation,
             "Roll back if it fails within this time (default: upgrade.probation.ms)")
      .flag("--wait", &Options::wait, "Return only when that time is over; exit 125 after a rollback")
      .flag("-f,--force", &Options::force, "Go ahead although part of the new version has failed");
}

void describe_cache(Builder command) {
  command.app().require_subcommand(1)->footer("Examples:\n  bobbin cache ls\n  bobbin cache prune");
  command.subcommand("ls", "List the entries, latest used first")
      .does(cache_ls, "  bobbin cache ls --json")
      .json();
  command
      .subcommand("attributes",
                  "Print the public resources and images that this node holds, as YARN's node attributes")
      .does(cache_attributes, "  bobbin cache attributes");
  command.subcommand("prune", "Delete the cached files that no container uses or keeps for a rollback")
      .does(cache_prune, "  bobbin cache prune")
      .json();
}

void describe_link(Builder command) {
  command.does(link, "  bobbin link --nodemanager container_1_0001_01_000002 a.jar /data/filecache/10/a.jar")
      .ids(false);
  command.for_plugin();
  command.repeated("LINK", "NAME TARGET", &Options::resources, "The link, and where it leads")
      ->required()
      ->expected(2);
}

void describe_read(Builder command) {
  command.does(read_file, "  bobbin read --nodemanager container_1_0001_01_000002 job.xml")
      .ids(false)
      .for_plugin();
  command.value("NAME", "", command.options().subject, "A file in its work directory")->required();
}

void describe_preempt(Builder command) {
  command.does(preempt,
               "  bobbin preempt --nodemanager container_1_0001_01_000002 'it was paused for too long'");
  command.ids(false)
      .for_plugin()
      .value("REASON", "", command.options().subject, "For its diagnostics")
      ->required();
  command.flag("-f,--force", &Options::force, "Kill it even if it is not paused");
}

void describe_preempted(Builder command) {
  command.does(preempted, "  bobbin preempted --nodemanager container_1_0001_01_000002")
      .ids(false)
      .for_plugin();
}

void describe_settings(Builder command) {
  command
      .does(settings, "  bobbin settings\n  bobbin settings spark >>\"$SPARK_HOME/conf/spark-defaults.conf\"")
      .value("PART", "", &Options::subject, "nodemanager, resourcemanager, mapreduce or spark (default: all)")
      .flag("--fair", &Options::fair, "For the FairScheduler, and not the CapacityScheduler");
}

void describe_images(Builder command) {
  command.does(images, "  bobbin images --json\n  bobbin images prune").json();
  command.flag("--prune", &Options::prune, "Remove what Bobbin loaded and nothing uses, and list that");
  command.subcommand("prune", "Delete the images that Bobbin loaded and no container uses")
      .json()
      .app()
      .callback([&prune = command.options().prune] { prune = true; });
}

void describe_prepare(Builder command) {
  command.does(prepare,
               "  bobbin prepare --nodemanager container_1_0001_01_000002 --user alice --image-file a.tar "
               "a.tar=/data/a.tar");
  command.ids(false).for_plugin().user().image();
  command.repeated("RESOURCE", "NAME=PATH", &Options::resources, "What the NodeManager has localized")
      ->expected(0, -1)
      ->allow_extra_args();
}

void describe_setup(Builder command) {
  command
      .does(setup,
            "  sudo bobbin setup\n  sudo bobbin setup --service-user yarn\n  sudo bobbin setup --checkpoints "
            "--listen 7470\n"
            "  ssh root@node1 cat /etc/hadoop/bobbin/cluster.key | sudo bobbin setup --join - "
            "--listen 7470")
      .json()
      .value("--service-user", "NAME", &Options::service_user,
             "The NodeManager's account (default: the configured one, or bobbin)")
      .flag("--checkpoints", &Options::checkpoints, "Turn checkpoints on, and make the key and certificates")
      .value("--join", "FILE", &Options::file,
             "The same, with another node's cluster.key; - for standard input")
      .value("--listen", "[HOST:]PORT", &Options::listen,
             "Let the cluster's other nodes pull containers from here");
  command
      .value("--swap", "[SIZE]", command.options().swap,
             "Add swap that only paused jobs use (default: as much as memory)")
      ->expected(0, 1);
  command.flag("--no-swap", &Options::no_swap, "Remove that swap, unless a paused job needs it");
}

void describe_doctor(Builder command) {
  command
      .does(doctor,
            "  sudo bobbin doctor\n  sudo bobbin doctor --peer node2:7470\n\n"
            "Exit status: 0 if no check fails, 1 if one does.")
      .json()
      .flag("--quick", &Options::quick, "Only look: run no canary");
  command.app().add_option("--user", command.options().user, "Whom the canaries run as")->type_name("NAME");
  command.repeated("--peer", "HOST:PORT", &Options::targets, "Also try this node; may be repeated");
}

void describe_checkpoint(Builder command) {
  command
      .does(checkpoint,
            "  bobbin checkpoint sort1 && bobbin restore sort1\n  bobbin checkpoint sort1 --export "
            "sort1.ckpt\n  bobbin checkpoint --check sort1\n  bobbin checkpoint --all\n\nExit status of "
            "--all: 0 if every job that runs was saved, 1 if not.")
      .json()
      .flag("--all", &Options::every, "Save every movable container for a reboot, and name the others")
      .flag("--check", &Options::only_check, "Only say whether it can be saved. It is frozen for the trial")
      .value("--export", "FILE", &Options::file,
             "Also write it, with the work directory and logs, to one file")
      .flag("--leave-running", &Options::leave_running, "Let the job go on afterwards")
      .deadline();
  command.repeated("ID", "", &Options::ids, "A container")->expected(1);
}

void describe_restore(Builder command) {
  command
      .does(restore,
            "  bobbin restore sort1\n  bobbin restore --import sort1.ckpt\n  bobbin restore sort2 --import "
            "sort1.ckpt\n  bobbin restore --all")
      .json()
      .flag("--all", &Options::every,
            "Restore every CHECKPOINTED container, but for those that a preemption saved")
      .flag("--at-boot", &Options::at_boot,
            "With --all: only those saved for a reboot. Ends a NodeManager's that fails")
      .value("--import", "FILE", &Options::file,
             "Restore an exported checkpoint, under its own id or the one given")
      .deadline();
  command.repeated("ID", "", &Options::ids, "A container")->expected(1);
}

void describe_relocate(Builder command) {
  command
      .does(relocate,
            "  bobbin relocate zk --from node1:7470\n  bobbin relocate zk --cancel\n\n"
            "Run it on the node that the container is to move to. Interrupting it cancels the move.")
      .ids(false)
      .json()
      .value("--from", "HOST:PORT", &Options::from, "The node that has the container")
      .mode()
      .deadline()
      .flag("--keep-origin", &Options::keep_origin, "After a restart, leave the origin's copy running")
      .flag("--cancel", &Options::cancel,
            "Give up its move, checkpoint or restore that is under way, at either end");
}

void describe_settle(Builder command) {
  command
      .does(settle,
            "  bobbin settle zk --stay\n\nLook at the target first: --stay while it runs there makes two "
            "copies, until the\n"
            "link returns and ends the target's. At the target, this only stops it trying to tell the "
            "origin.")
      .ids(false)
      .json()
      .flag("--stay", &Options::stay, "It does not run at the target: resume it here")
      .flag("--moved", &Options::moved, "It runs at the target: end it here");
}

void describe_drain(Builder command) {
  command
      .does(drain,
            "  bobbin drain --to node2:7470 node3:7470\n  bobbin drain --open\n\nThe node takes no new "
            "containers until it is opened. Exit status: 0 if the node is empty, 1 if not.")
      .json()
      .mode()
      .deadline()
      .flag("--open", &Options::open, "Take new containers again");
  command.repeated("--to", "HOST:PORT", &Options::targets, "One node or more")
      ->expected(1, -1)
      ->allow_extra_args();
}

void describe_top(Builder command) {
  command
      .does(top,
            "  bobbin top --sort memory\n  bobbin top --json --count 0 --interval 10s\n\n"
            "On a terminal: q quits, c sorts by CPU and m by memory. CPU% is of one CPU. WAIT% is\n"
            "the share of the last ten seconds in which a process was kept waiting.")
      .json()
      .value("--interval", "TIME", &Options::interval, "Between samples (default: 1s)")
      .value("-n,--count", "N", &Options::count,
             "Print this many samples; 0 for no end (default: 1, but a live view on a terminal)")
      .value("--sort", "KEY", &Options::sort, "cpu (the default) or memory");
}

void describe_exec(Builder command) {
  command
      .does(exec,
            "  bobbin exec sort1 -- ls -l\n  bobbin exec sort1 -- bash\n\n"
            "It runs as the job's user, in the job's directory, namespaces and cgroups, and is killed with\n"
            "the job or with this client. Exit status: the command's; 125, 126 and 127 as for `bobbin run`.")
      .ids(false);
  command.repeated("--env", "NAME=VALUE", &Options::environment, "Set a variable; may be repeated");
}

void describe_gc(Builder command) {
  command
      .does(gc,
            "  sudo bobbin gc --dry-run\n  sudo bobbin gc\n\n"
            "It ends no process, and removes no container that `bobbin ps` lists.\n"
            "Exit status: 0, or 1 if something could not be removed.")
      .json()
      .flag("--dry-run", &Options::dry_run, "Only list them")
      .flag("-f,--force", &Options::force, "Also delete work and log directories that hold files");
}

struct Entry {
  const char* name;
  const char* summary;
  void (*describe)(Builder);
};

constexpr auto kCommands = std::to_array<Entry>({
    {"setup", "Prepare this node: accounts, configuration, directories, modes", describe_setup},
    {"doctor", "Check this node, and say how to mend each failure", describe_doctor},
    {"settings", "Print what Hadoop and Spark need to pause jobs, ready to paste", describe_settings},
    {"daemon", "Start, stop or ask after the daemon", describe_daemon},
    {"run", "Run a command in a new container: bobbin run [OPTIONS] -- COMMAND...", describe_run},
    {"child", "Start, stop, wait for or list a service's children", describe_child},
    {"ps", "List containers",
     [](Builder command) {
       command.does(ps, "  bobbin ps\n  bobbin ps --json --usage")
           .json()
           .flag("--usage", &Options::usage, "Also read each container's CPU and memory use");
     }},
    {"status", "Show one container",
     [](Builder command) { command.does(status, "  bobbin status sort1 --json").ids(false).json(); }},
    {"top", "Watch containers' CPU, memory, pressure and states", describe_top},
    {"explain", "Show a container's timeline, and why it waited, paused, moved or died",
     [](Builder command) { command.does(explain, "  bobbin explain sort1").ids(false).json(); }},
    {"exec", "Run a command in a container: bobbin exec ID -- COMMAND...", describe_exec},
    {"metrics", "Print the node's metrics, for Prometheus",
     [](Builder command) { command.does(metrics, "  bobbin metrics | grep bobbin_containers").json(); }},
    {"gc", "Remove cgroups, records and directories that no container has", describe_gc},
    {"logs", "Print a container's output",
     [](Builder command) {
       command.does(logs, "  bobbin logs sort1 -f")
           .ids(false)
           .flag("-f,--follow", &Options::follow, "Go on until the container ends");
     }},
    {"wait", "Wait for a container to end, and exit with its status",
     [](Builder command) { command.does(wait, "  bobbin wait sort1 && echo done").ids(false).json(); }},
    {"events", "Print each change of state as it happens",
     [](Builder command) { command.does(events, "  bobbin events --json").json(); }},
    {"pause", "Freeze an opportunistic container", describe_pause},
    {"resume", "Let a paused container go on",
     [](Builder command) { describe_freezing(command, resume, "  bobbin resume sort1"); }},
    {"update", "Change a container's limits, or promote or demote it", describe_update},
    {"localize", "Give a container new files: bobbin localize ID NAME=URL...", describe_localize},
    {"upgrade", "End a job and start it again with its staged files: bobbin upgrade ID [-- COMMAND...]",
     describe_upgrade},
    {"rollback", "End a job and start it with the files and command from before its last upgrade",
     [](Builder command) { command.does(rollback, "  bobbin rollback zk").ids(false).json(); }},
    {"commit", "Keep the last upgrade: it can no longer be rolled back, and the former files may be deleted",
     [](Builder command) { command.does(commit, "  bobbin commit zk").ids(false).json(); }},
    {"checkpoint", "Save a movable container, memory and all, and stop it", describe_checkpoint},
    {"restore",
     "Run a container on from its checkpoint, which is then deleted unless the job was left running",
     describe_restore},
    {"relocate", "Move a container here from another node, and end it there", describe_relocate},
    {"settle", "Decide a move whose other end cannot be reached", describe_settle},
    {"drain", "Close this node, move the jobs of `bobbin run` to other nodes, and end each one here",
     describe_drain},
    {"cache", "List or prune the cache of resources", describe_cache},
    {"images", "List the node's Docker images, or prune those that Bobbin loaded", describe_images},
    {"prepare", "For the YARN plug-in: load a container's images, and print the id of the one to run",
     describe_prepare},
    {"link", "For the YARN plug-in: link a file that the NodeManager has localized", describe_link},
    {"read", "For the YARN plug-in: print a container's file, which is read as its user", describe_read},
    {"preempt", "For the YARN plug-in: have a container end as preempted", describe_preempt},
    {"preempted", "For the YARN plug-in: print why a container has ended, if it was preempted",
     describe_preempted},
    {"kill", "End a container: TERM, then KILL after a grace period",
     [](Builder command) {
       command.does(kill, "  bobbin kill sort1\n  bobbin kill sort1 --signal HUP")
           .ids(true)
           .json()
           .value("-s,--signal", "SIGNAL", &Options::signal,
                  "Only send this signal, to the job's process group");
     }},
    {"rm", "Delete a finished or saved container, with its work directory, logs and checkpoint",
     [](Builder command) {
       command.does(rm, "  bobbin rm sort1")
           .ids(true)
           .json()
           .flag("-f,--force", &Options::force, "Kill it first if it is running, which loses its work");
     }},
});

// Describing every command takes longer than the rest of a launch's client, so only the named one is.
void describe_commands(Builder top, std::string_view named) {
  const bool known =
      std::any_of(kCommands.begin(), kCommands.end(), [&](const Entry& each) { return each.name == named; });
  for (const Entry& entry : kCommands) {
    if (!known || entry.name == named) entry.describe(top.subcommand(entry.name, entry.summary));
  }
}

void describe_top_level(CLI::App& app, Options& options, std::string_view named) {
  app.name("bobbin")->description(
      "Bobbin runs, pauses and resumes containers on this node, by itself or under Hadoop YARN.");
  app.set_version_flag("--version", text("bobbin ", paths::kVersion));
  app.require_subcommand(1)->footer(
      "Examples:\n  sudo bobbin setup\n  sudo bobbin run --user alice -- id\n  bobbin run --help");
  describe_commands({app, options}, named);
}

bool takes_job(std::string_view command) {
  return command == "run" || command == "child" || command == "upgrade" || command == "exec";
}

// The job's own words never reach the parser.
std::vector<std::string> take_job(std::vector<std::string>& words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  if (words.empty() || !takes_job(words.front()) || dashes == words.end()) return {};
  std::vector<std::string> job(dashes + 1, words.end());
  words.erase(dashes, words.end());
  return job;
}

// Anyone can read a command line in /proc, for as long as the client waits. Returns the URLs that it changed.
std::vector<std::string> hide_secrets(int count, char** arguments) {
  std::vector<std::string> urls;
  for (int index = 1; index < count && std::string_view(arguments[index]) != "--"; ++index) {
    const std::string_view word = arguments[index];
    const size_t scheme_end = word.find("://");
    if (scheme_end == std::string_view::npos) continue;
    const std::string_view url = word.substr(word.rfind('=', scheme_end) + 1);
    if (without_secrets(url) == url) continue;
    urls.emplace_back(url);
    std::fill(arguments[index] + scheme_end + 3, arguments[index] + word.size(), '*');
  }
  return urls;
}

std::string reword(const CLI::App& app, const CLI::ParseError& error, const std::string& message,
                   const std::string& first) {
  if (first.starts_with("-")) return "the command comes first, before its options; see `bobbin --help`";
  if (app.get_subcommands().empty())
    return text(first.empty() ? "a command is missing" : "unknown command " + quote(first),
                "; see `bobbin --help`");
  const bool stray = takes_job(first) && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
  return text(first, ": ", message, stray ? " (the job's command goes after `--`)" : "", "; see `bobbin ",
              first, " --help`");
}

Description::Option description_of(const CLI::Option& option) {
  const bool is_needed = option.get_required() && option.nonpositional();
  return {
      split(option.get_name(false, true).empty() ? option.get_name(true) : option.get_name(false, true), ','),
      option.get_type_size() == 0 ? "" : option.get_type_name(),
      option.get_description() + (is_needed ? " (required)" : ""), !option.nonpositional(),
      option.get_expected_max() > 1};
}

Description description_of(const CLI::App& app, const std::string& words) {
  const std::string usage = CLI::Formatter().make_usage(&app, words);
  Description told{app.get_name(), app.get_description(), std::string(trim(usage.substr(usage.find(words)))),
                   app.get_footer(), app.get_description().find("-- COMMAND") != std::string::npos};
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_group().empty()) told.options.push_back(description_of(*option));
  }
  for (const CLI::App* command : app.get_subcommands({}))
    told.commands.push_back(description_of(*command, text(words, " ", command->get_name())));
  return told;
}

}  // namespace

Description describe_program() {
  Options options;
  CLI::App app;
  describe_top_level(app, options, "");
  return description_of(app, "bobbin");
}

Options parse_options(int count, char** arguments) {
  Options options;
  std::vector<std::string> words(arguments + std::min(count, 1), arguments + count);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  options.job = take_job(words);
  const auto urls = hide_secrets(count, arguments);
  const std::string first = words.empty() ? "" : words.front();
  CLI::App app;
  describe_top_level(app, options, first);
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    options.command = nullptr;
    std::string message = error.what();
    for (const auto& url : urls) message = scrub(message, url);
    options.status =
        error.get_exit_code() == 0 ? app.exit(error) : complain(Error{reword(app, error, message, first)});
  }
  return options;
}

}  // namespace bobbin::cli
