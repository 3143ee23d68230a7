#include "executor/json/units.h"

#include <sys/random.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <ctime>

namespace bobbin {
namespace {

constexpr std::string_view kPrefixes = "KMGTP";
constexpr double kMaxSize = 0x1p60;

std::string upper(std::string_view word) {
  std::string out(word);
  std::transform(out.begin(), out.end(), out.begin(), [](unsigned char c) { return std::toupper(c); });
  return out;
}

// Takes a leading decimal such as "1.5", and leaves the rest.
std::optional<double> take_decimal(std::string_view& rest) {
  double value = 0;
  const auto [stop, error] =
      std::from_chars(rest.data(), rest.data() + rest.size(), value, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(value) || value < 0) return std::nullopt;
  rest.remove_prefix(stop - rest.data());
  return value;
}

std::optional<double> multiplier(const std::string& suffix) {
  if (suffix.empty() || suffix == "B") return 1;
  const size_t power = kPrefixes.find(suffix.front());
  if (power == std::string_view::npos || !contains(std::array{"", "B", "I", "IB"}, suffix.substr(1)))
    return std::nullopt;
  return std::pow(1024, power + 1);
}

// With no zeros after the last digit that matters.
std::string decimal(double value, int places) {
  std::array<char, 48> buffer{};
  std::string digits(
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed, places).ptr);
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits;
}

}  // namespace

Result<uint64_t> parse_size(std::string_view size) {
  std::string_view rest = trim(size);
  const auto number = take_decimal(rest);
  const auto unit = multiplier(upper(trim(rest)));
  if (!number || !unit || *number * *unit > kMaxSize)
    return fail(Cause::kInvalid, "invalid size ", quote(size), ": write it like 512M or 1.5G");
  return static_cast<uint64_t>(*number * *unit);
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return text(bytes, " B");
  double value = static_cast<double>(bytes) / 1024;
  size_t power = 0;
  for (; value >= 1024 && power + 1 < kPrefixes.size(); ++power) value /= 1024;
  return text(decimal(value, 1), " ", kPrefixes.substr(power, 1), "iB");
}

Result<double> parse_cpus(std::string_view cpus) {
  std::string_view rest = trim(cpus);
  const auto number = take_decimal(rest);
  if (!number || !rest.empty())
    return fail(Cause::kInvalid, "invalid number of CPUs ", quote(cpus), ": write it like 2 or 0.5");
  return *number;
}

std::string format_cpus(uint64_t millicpus) { return decimal(static_cast<double>(millicpus) / 1000, 3); }

std::string format_decimal(double value) { return decimal(value, 3); }

Result<uint32_t> parse_duration_ms(std::string_view duration) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, uint64_t>>(
      {{"ms", 1}, {"", 1000}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}});
  const std::string_view digits = duration.substr(0, duration.find_first_not_of("0123456789"));
  for (const auto& [unit, ms] : kUnits) {
    const uint64_t total = parse_number<uint32_t>(digits).value_or(UINT32_MAX) * ms;
    if (duration.substr(digits.size()) == unit && total < UINT32_MAX) return static_cast<uint32_t>(total);
  }
  return fail(Cause::kInvalid, quote(duration),
              " is not a time such as 500ms, 30s, 2m or 1h, of at most 49 days");
}

Result<int> parse_signal(std::string_view name) {
  if (const auto number = parse_number<int>(name); number && *number >= 0 && *number < NSIG) return *number;
  const std::string wanted = upper(name);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
    const std::string known = text("RTMIN+", number - SIGRTMIN);
    if (wanted == known || wanted == "SIG" + known) return number;
  }
  for (int number = 1; number < NSIG; ++number) {
    const char* known = sigabbrev_np(number);
    if (known != nullptr && (wanted == known || wanted == text("SIG", known))) return number;
  }
  return fail(Cause::kInvalid, "unknown signal ", quote(name),
              ": give a name such as TERM, or a number up to ", NSIG - 1);
}

std::string format_time(int64_t ms) {
  const time_t seconds = ms / 1000;
  tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> buffer{};
  const size_t size = strftime(buffer.data(), buffer.size(), "%FT%T", &parts);
  return text(std::string_view(buffer.data(), size), ".", text(1000 + ms % 1000).substr(1), "Z");
}

std::string random_hex(size_t digits) {
  std::string out(digits, '\0');
  // Up to 256 bytes, getrandom() neither fails nor comes up short.
  if (getrandom(out.data(), out.size(), 0) < 0) std::abort();
  for (char& each : out) each = "0123456789abcdef"[each & 0xf];
  return out;
}

}  // namespace bobbin
