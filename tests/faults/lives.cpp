#include "tests/faults/lives.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tests/faults/sleeper.h"
#include "tests/system/harness/nodemanager.h"
#include "tests/system/harness/resources.h"

namespace bobbin::test {
namespace {

constexpr unsigned kSources = 5;
constexpr int kLowestStatus = 40;  // above those that container-executor keeps from the NodeManager

class Author {
 public:
  Author(std::mt19937& random, int number)
      : random_(random),
        number_(number),
        status_(kLowestStatus + number % 80),
        id_("life" + std::to_string(number)) {}

  Life write() {
    const unsigned kind = random_() % 20;
    if (kind < 6) return foreground();
    if (kind < 10) return detached();
    if (kind < 13) return killed();
    if (kind < 15) return upgraded();
    return kind < 16 ? service() : from_nodemanager();
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }
  std::string level(unsigned choices) {
    return Words{"hadoop", "standard", "movable"}.at(random_() % choices);
  }

  // Its content is its name.
  std::string source() {
    std::string name = "source" + std::to_string(random_() % kSources);
    if (!exists(scratch(name))) source_file(name, name);
    return name;
  }

  std::string resource(const std::string& source) {
    return "in=" + scratch(source) + (one_in(3) ? "#public" : "");
  }

  [[nodiscard]] Step order(const std::string& verb, const Words& options = {}, int status = 0) const {
    return {{Words{"bobbin", verb, id_} + options}, status};
  }

  [[nodiscard]] Step launch(const Words& command, const Words& options) const {
    return {.command = job(command, Words{"-d", "--id", id_, "--opportunistic", "--memory", "64M"} + options),
            .output = id_ + "\n",
            .undo = [id = id_] { remove_job(id); }};
  }

  // A job that signs a ledger off the state disk, and ends with its status when the gate opens.
  [[nodiscard]] Words signer() const {
    write_file(scratch(id_ + ".ledger"), "", 0666);
    return {kProbe, "sign", scratch(id_), std::to_string(status_), scratch(id_ + ".ledger"), id_};
  }

  [[nodiscard]] Life with_signers_end(const std::string& kind, std::vector<Step> steps) const {
    steps.push_back(order("wait", {}, status_));
    steps.back().before = [gate = std::make_shared<Gate>(id_)] { gate->open(); };
    steps.push_back(order("rm"));
    return {kind, id_, steps, [id = id_] {
              EXPECT_EQ(read_file(scratch(id + ".ledger")), id + "\n");
              for (const std::string& name : {id, id + ".ledger"}) unlink(scratch(name).c_str());
            }};
  }

  Life foreground() {
    const std::string content = one_in(3) ? source() : "";
    Words options = {"--id", id_, "--isolation", level(3)};
    if (!content.empty()) options = options + Words{"--resource", resource(content)};
    const std::string script = "echo ran; [ ! -e in ] || cat in; exit " + std::to_string(status_);
    const auto gone = [id = id_] { EVENTUALLY(cli({"status", id}).status != 0); };
    return {
        "foreground", id_, {{job({"sh", "-c", script}, options), status_, "ran\n" + content, nullptr, gone}}};
  }

  Life detached() {
    std::vector<Step> steps = {launch(signer(), {"--isolation", level(2)})};
    if (one_in(2)) steps.insert(steps.end(), {order("pause"), order("resume")});
    if (one_in(4)) steps.push_back(order("update", {"--memory", "96M"}));
    return with_signers_end("detached", steps);
  }

  Life killed() {
    std::vector<Step> steps = {launch({"sleep", "10000"}, {"--isolation", level(3)})};
    if (one_in(2)) steps.push_back(order("pause"));
    const bool at_once = one_in(2);
    steps.push_back(order("kill", at_once ? Words{"--signal", "KILL"} : Words{}));
    steps.insert(steps.end(), {order("wait", {}, 128 + (at_once ? SIGKILL : SIGTERM)), order("rm")});
    return {"killed", id_, steps};
  }

  Life upgraded() {
    const Words options = {"--isolation", level(2), "--resource", resource(source())};
    // `run -d` returns before the resource has come, which a full disk may yet prevent.
    const char* script = R"sh("$@" || exit
        until said=$(bobbin status "$0") && echo "$said" | grep -qE '^state +(RUNNING|QUEUED|COMPLETE)'; do sleep 0.01; done
        ! echo "$said" | grep '^diagnostics' >&2)sh";
    Step start = launch({"sleep", "10000"}, options);
    start.command.arguments = Words{"sh", "-c", script, id_} + start.command.arguments;
    return with_signers_end("upgraded", {start, order("localize", {"--wait", resource(source())}),
                                         order("upgrade", Words{"--probation", "0", "--"} + signer())});
  }

  Life service() {
    const Step start = {
        {{"bobbin", "child", "start", id_, "--", "sh", "-c", "exit " + std::to_string(status_)}}};
    const Step wait = {{{"bobbin", "child", "wait", id_}}, status_};
    return {"service", id_, {launch({}, {"--service"}), start, wait, order("rm", {"-f"})}};
  }

  // The daemon forgets the container once the NodeManager has deleted its pid file.
  Life from_nodemanager() {
    const YarnContainer container("echo ran; exit " + std::to_string(status_), number_);
    const auto undo = [container] {
      remove_job(container.id);
      std::filesystem::remove_all(container.work_dir);
    };
    const auto finish = [container, status = status_] {
      EXPECT_EQ(container.exit_code(), show(status));
      EXPECT(!exists(container.work_dir));
      for (const std::string& file : {container.pid_file, container.pid_file + ".exitcode",
                                      container.script_file, container.tokens_file})
        unlink(file.c_str());
    };
    const Step clean_up = {executor({"alice", "alice", "3", container.work_dir})};
    return {"NodeManager's",
            container.id,
            {{container.launch(), status_, "ran\n", nullptr, undo}, clean_up},
            finish};
  }

  std::mt19937& random_;
  int number_;
  int status_;
  std::string id_;
};

}  // namespace

Life draw_life(std::mt19937& random, int number) { return Author(random, number).write(); }

}  // namespace bobbin::test
