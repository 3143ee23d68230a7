// What root parses: requests and its own records. Also what it passes on to the init, the worker and the
// monitor.
#include "common/record_format.h"
#include "common/wire.h"
#include "executor/job/plan.h"
#include "executor/job/status_file.h"
#include "executor/tasks/worker.h"
#include "helper/docker/policy.h"
#include "tests/fuzz/samples.h"

namespace bobbin::fuzz {
namespace {

// A value has one encoding, so no byte goes unread, and no part of a message passes for a whole one.
template <class T>
bool check_message(std::string_view input) {
  const auto value = wire::decode<T>(input);
  if (!accepted(value)) return false;
  REQUIRE(wire::encode(*value) == input);
  REQUIRE(!wire::decode<T>(input.substr(0, input.size() - 1)));
  return true;
}

template <class T, size_t Choices = 1>
Strings messages() {
  Strings seeds;
  for (size_t choice = 0; choice < Choices; ++choice) seeds.push_back(wire::encode(sample<T>(choice)));
  return seeds;
}

// Tagged fields may come in any order, so only what is written from a record has one encoding.
bool check_record(std::string_view input) {
  const auto record = helper::decode_record(input);
  if (!accepted(record)) return false;
  const std::string written = helper::encode_record(*record);
  REQUIRE(helper::encode_record(must(helper::decode_record(written))) == written);
  REQUIRE(!helper::decode_record(input.substr(0, input.size() - 1)));
  return true;
}

Strings records() { return {helper::encode_record(sample<helper::Record>())}; }

// These become parts of paths, which the kernel would end at a NUL.
bool check_names(std::string_view input) {
  std::string name;
  if (wire::Reader(input).get(name)) REQUIRE(!contains(name, '\0'));
  const bool plain =
      !contains(name, '/') && name != "." && name != ".." && !name.empty() && is_printable(name);
  if (accepted(check_user_name(name))) REQUIRE(plain && name.size() <= kMaxUserLength);
  ContainerId id;
  if (!wire::Reader(input).get(id)) return false;
  REQUIRE(id.str() == name && plain && name.size() <= kMaxIdLength && name[0] != '.' && name[0] != '-');
  REQUIRE(yarn_application_of(name).empty() != is_yarn_container_id(name));
  return true;
}

template <class T>
std::string bare(const T& value) {
  wire::Writer writer;
  writer.put(value);
  return writer.take();
}

Strings names() { return {bare<std::string>("container_e1_2_3_4_5"), bare(std::string(kMaxIdLength, 'a'))}; }

Strings bad_names() { return {bare(std::string(kMaxIdLength + 1, 'a')), bare<std::string>("..")}; }

void check_engines_arguments(const Strings& words) {
  const Strings harmless = {"--user=1000:1000", "--security-opt=no-new-privileges",
                            "--cap-drop=ALL",   "--cap-add=CHOWN",
                            "--network=none",   "--network=bridge",
                            "--publish-all"};
  for (const std::string& word : words) {
    const bool callers =
        contains(Strings{"--hostname", "--publish", "--tmpfs"}, word.substr(0, word.find('=')));
    REQUIRE(contains(harmless, word) || (callers && is_printable(word) && !contains(word, ',')));
  }
  REQUIRE(contains(words, harmless[0]) && contains(words, harmless[1]) && contains(words, harmless[2]));
}

// With no waiver in root's configuration, no request makes a container anyone's but the user's.
bool check_docker_options(std::string_view input) {
  static const Config config =
      must(Config::parse("[docker]\ndocker.trusted.registries=corp\ndocker.allowed.networks=bridge\n"
                         "docker.allowed.capabilities=CHOWN"));
  const helper::Account user{"alice", "/", 1000, 1000};
  DockerOptions asked;
  if (!wire::Reader(input).get(asked)) return false;
  asked.devices.clear();  // they would be looked up among this machine's files
  if (const auto image = helper::image_reference(asked.image); accepted(image))
    REQUIRE(!image->starts_with('-') && contains(*image, ':') && is_printable(*image));
  const auto words = helper::DockerPolicy(config, asked, user, {}).arguments();
  if (accepted(words)) check_engines_arguments(*words);
  return words.has_value();
}

Strings docker_options() {
  return {
      bare(DockerOptions{"corp/a:1", "alice", "bridge", "h", "", "", {"8080:80"}, {"/run"}, {}, {"CHOWN"}}),
      bare(DockerOptions{"sha256:" + std::string(64, 'a'), "1000:1000", "none"})};
}

// A monitor may be killed in the middle of a line, and that line must not count.
bool check_status_file(std::string_view input) {
  const StatusFile file = StatusFile::parse(input);
  const StatusFile whole = StatusFile::parse(input.substr(0, input.rfind('\n') + 1));
  REQUIRE(file.exit_status == whole.exit_status && file.failure == whole.failure &&
          file.cgroups == whole.cgroups);
  REQUIRE(file.launched.has_value() == whole.launched.has_value() && file.started == whole.started);
  const StatusFile later = StatusFile::parse(text(input, "\nexited 99 1\n"));
  if (file.exit_status) REQUIRE(later.exit_status == file.exit_status && input.find("exited") < input.size());
  return file.exit_status.has_value();
}

Strings status_files() {
  return {text(kStatusFileHeader, "cgroups /a /b\nlaunched 7 1000 6\nstarted\nexited 0 1700000000000\n"),
          text(kStatusFileHeader, "launched 7 1000 6\nfailed 127 not found\nexited 127 1\n")};
}

const Parsers kHelperParsers = {
    {"request", check_message<Request>, messages<Request, std::variant_size_v<Operation>>},
    {"reply", check_message<Reply>, messages<Reply>},
    {"record", check_record, records},
    {"plan", check_message<JobPlan>, messages<JobPlan>},
    {"task", check_message<task::Task>,
     messages<task::Task, std::variant_size_v<decltype(task::Task::work)>>},
    {"report", check_message<task::Report>, messages<task::Report, std::variant_size_v<task::Answer>>},
    {"name", check_names, names, bad_names},
    {"docker", check_docker_options, docker_options},
    {"status", check_status_file, status_files}};

}  // namespace
}  // namespace bobbin::fuzz
