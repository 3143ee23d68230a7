// The API's messages: JSON, Varlink and each method's parameters. api_words.cpp and api_service.cpp add the
// rest.
#include "executor/api/children.h"
#include "executor/api/moves.h"
#include "executor/api/nodemanager.h"
#include "executor/api/varlink.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/specs.h"

namespace bobbin::fuzz {
namespace {

size_t depth_of(const json::Value& value) {
  size_t deepest = 0;
  for (const json::Value& item : value.items()) deepest = std::max(deepest, depth_of(item) + 1);
  for (const json::Member& member : value.members()) deepest = std::max(deepest, depth_of(member.value) + 1);
  return deepest;
}

// Any bytes survive as a string. A NUL in what is printed would end a Varlink message.
bool check_json(std::string_view input) {
  REQUIRE(must(json::parse(json::print(json::from(std::string(input))))).string() == input);
  const auto value = json::parse(input);
  if (!accepted(value)) return false;
  REQUIRE(depth_of(*value) <= json::kMaxDepth);
  const std::string printed = json::print(*value);
  REQUIRE(!contains(printed, '\0') && json::print(must(json::parse(printed))) == printed);
  return true;
}

Strings json_texts() {
  return {R"({"a":[null,true,-1,18446744073709551615,1.5e3],"\u00e9":"\uef80\ud83d\ude00\n"})",
          std::string(json::kMaxDepth, '[') + std::string(json::kMaxDepth, ']')};
}

Strings bad_json_texts() {
  return {std::string(json::kMaxDepth + 1, '[') + std::string(json::kMaxDepth + 1, ']')};
}

// The daemon stores a spec as JSON, so what it has read must read back the same.
bool check_run(const json::Value& given) {
  const auto asked = json::to<api::RunParameters>(given, json::Unknown::kRefuse);
  if (!accepted(asked)) return false;
  const std::string stored = json::print(json::from(asked->spec));
  REQUIRE(json::print(json::from(must(json::parse_as<api::Spec>(stored)))) == stored);
  return check_admission(asked->spec);
}

// The other methods' parameters, each as a field of one type.
struct OtherParameters {
  std::optional<api::UpdateParameters> update;
  std::optional<api::SignalParameters> signal;
  std::optional<api::LocalizeParameters> localize;
  std::optional<api::UpgradeParameters> upgrade;
  std::optional<api::StartChildrenParameters> start_children;
  std::optional<api::StopChildrenParameters> stop_children;
  std::optional<api::RelocateParameters> relocate;
  std::optional<api::SettleParameters> settle;
  std::optional<api::DockerParameters> docker;
  std::optional<api::DenyDevicesParameters> deny_devices;
  std::optional<api::WorkParameters<task::Delete>> work;
  BOBBIN_FIELDS(update, signal, localize, upgrade, start_children, stop_children, relocate, settle, docker,
                deny_devices, work)
};

bool check_others(const json::Value& given) {
  const auto asked = json::to<OtherParameters>(given, json::Unknown::kRefuse);
  if (!accepted(asked)) return false;
  const json::Value written = json::from(*asked);
  REQUIRE(json::print(json::from(must(json::to<OtherParameters>(written)))) == json::print(written));
  return true;
}

// The client hears a refusal as the daemon worded it.
void check_refusal_arrives(const Error& error) {
  std::string frame = varlink::frame(varlink::to_response(error));
  REQUIRE(frame.find('\0') == frame.size() - 1);
  frame.pop_back();
  const Error heard = varlink::to_error(must(json::parse_as<varlink::Response>(frame)));
  REQUIRE(heard.message == error.message && heard.cause == error.cause);
}

bool check_request(std::string_view input) {
  const auto request = json::parse_as<varlink::Request>(input);
  if (!accepted(request)) return check_refusal_arrives(request.error()), false;
  return request->method == "Run" ? check_run(request->parameters) : check_others(request->parameters);
}

Strings requests() {
  Strings seeds;
  for (const api::Spec& spec : valid_specs())
    seeds.push_back(
        varlink::frame(varlink::Request{"Run", json::Value(json::Object{{"spec", json::from(spec)}})}));
  const json::Value others = json::from(sample<OtherParameters>());
  for (const json::Member& each : others.members())
    seeds.push_back(varlink::frame(varlink::Request{"Other", json::Value(json::Object{each})}));
  for (std::string& seed : seeds) seed.pop_back();
  return seeds;
}

const Parsers kApiParsers = {{"json", check_json, json_texts, bad_json_texts},
                             {"request", check_request, requests}};

}  // namespace
}  // namespace bobbin::fuzz
