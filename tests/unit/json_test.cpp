#include "executor/api/types.h"
#include "executor/api/varlink.h"
#include "executor/json/value.h"
#include "tests/unit/support.h"

namespace bobbin::test {
namespace {

std::string round_trip(const std::string& bytes) {
  return ok(json::parse_as<std::string>(json::print(json::from(bytes))));
}

Result<api::Spec> strict_spec(std::string_view source) {
  return json::to<api::Spec>(ok(json::parse(source)), json::Unknown::kRefuse);
}

std::string nested(size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); }

constexpr std::string_view kSample = R"({"z":[null,true,-1,18446744073709551615,1.5],"a":{"b":"é\n\""}})";

TEST(json, keeps_values_and_the_order_of_fields) {
  EXPECT_EQ(json::print(ok(json::parse(kSample))), kSample);
}

TEST(json, utf_8_travels_as_itself) { EXPECT_EQ(json::print(json::from(std::string("é€😀"))), "\"é€😀\""); }

TEST(json, other_bytes_travel_as_private_use_characters) {
  EXPECT_EQ(ok(json::parse_as<std::string>(R"("a\uefff\uef80")")), "a\xff\x80");
}

TEST(json, text_that_is_not_utf_8_round_trips) {
  for (const char* bytes : {"caf\xe9", "\xc0\x80", "\xe0\x80\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                            "\xe2\x82", "\xee", "\xee\xbe", "\xee\xbe\x80", "\xee\xbf\xbf", "\xee\x80\x80"})
    EXPECT_EQ(round_trip(bytes), bytes);
}

TEST(json, any_argument_round_trips) {
  Random random(5);
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = random.mutated("é€😀\xee\xbe\x80\\\"\xed\x9f\xbf\xf4\x8f\xbf\xbf");
    std::erase(bytes, '\0');
    EXPECT_EQ(round_trip(bytes), bytes);
  }
}

TEST(json, nesting_stops_at_the_limit) {
  ok(json::parse(nested(json::kMaxDepth)));
  for (const size_t depth : {json::kMaxDepth + 1, size_t{1'000'000}})
    EXPECT_CONTAINS(error_of(json::parse(nested(depth))).message, "nested");
}

TEST(json, a_truncated_or_overlong_document_is_refused) {
  for (size_t size = 0; size < kSample.size(); ++size)
    EXPECT_EQ(error_of(json::parse(kSample.substr(0, size))).cause, Cause::kInvalid);
  for (const char* source : {"{} {}", "1e999", "\"\xff\"", R"("\ud800")"})
    EXPECT_CONTAINS(error_of(json::parse(source)).message, "not valid JSON, at byte");
}

TEST(json, a_damaged_document_is_refused_or_can_be_printed_and_read_again) {
  Random random(6);
  for (int round = 0; round < 3000; ++round) {
    const auto value = json::parse(random.mutated(std::string(kSample)));
    if (value) EXPECT_EQ(json::print(ok(json::parse(json::print(*value)))), json::print(*value));
  }
}

TEST(json, a_request_fills_its_fields_and_leaves_the_rest_at_their_defaults) {
  const api::Spec spec = ok(strict_spec(
      R"({"id":null,"command":["a","b"],"isolation":"movable","limits":{"cpus":2},"attach":true})"));
  EXPECT_EQ(spec.command, Strings{"a", "b"});
  EXPECT_EQ(spec.isolation, Isolation::kMovable);
  EXPECT_EQ(spec.limits.cpus, 2.0);
  EXPECT(spec.attach && !spec.id && !spec.limits.pids && !spec.auto_remove);
}

TEST(json, a_misspelt_field_is_refused_in_a_request_and_ignored_in_a_reply) {
  const char* source = R"({"user":"alice","limits":{"memory":1}})";
  EXPECT_EQ(error_of(strict_spec(source)).message, "limits.memory: unknown field");
  EXPECT_EQ(ok(json::parse_as<api::Spec>(source)).user, "alice");
}

TEST(json, a_number_must_fit_its_field) {
  EXPECT_EQ(ok(strict_spec(R"({"limits":{"pids":4294967295}})")).limits.pids, UINT32_MAX);
  for (const char* number : {"-1", "4294967296", "1.5", "1e30", "\"7\""}) {
    EXPECT_EQ(error_of(strict_spec(text(R"({"limits":{"pids":)", number, "}}"))).message,
              "limits.pids: expected an integer from 0 to 4294967295");
  }
}

TEST(json, a_wrong_type_is_named_with_its_field) {
  const auto message = [](const char* source) { return error_of(strict_spec(source)).message; };
  EXPECT_EQ(message("[]"), "expected an object");
  EXPECT_EQ(message(R"({"command":"ls"})"), "command: expected an array");
  EXPECT_EQ(message(R"({"attach":1})"), "attach: expected true or false");
  EXPECT_EQ(message(R"({"isolation":"none"})"),
            "isolation: expected one of hadoop, standard, movable, docker");
  EXPECT_EQ(message(R"({"command":["a\u0000b"]})"), "command: expected a string with no NUL in it");
}

TEST(varlink, a_frame_has_one_nul_and_it_comes_last) {
  const std::string frame = varlink::frame(varlink::Request{"a.B", json::from(std::string("x\0y", 3))});
  EXPECT_EQ(frame.find('\0'), frame.size() - 1);
}

TEST(varlink, an_error_reaches_the_client_with_its_cause) {
  for (size_t index = 0; index < names_of(Cause{}).size(); ++index) {
    const Error sent{"why", 0, static_cast<Cause>(index)};
    std::string frame = varlink::frame(varlink::to_response(sent));
    frame.pop_back();
    EXPECT(varlink::to_error(ok(json::parse_as<varlink::Response>(frame))).fields() == sent.fields());
  }
}

}  // namespace
}  // namespace bobbin::test
