// Sizes, times and signals, as people write and read them.
#pragma once

#include <cstdint>
#include <string>

#include "common/result.h"

namespace bobbin {

// "512M", "1.5 GiB", "64k" or plain bytes. Every suffix is a power of 1024.
Result<uint64_t> parse_size(std::string_view size);
std::string format_size(uint64_t bytes);

// "1.5" is 1,500 millicpus.
Result<double> parse_cpus(std::string_view cpus);
std::string format_cpus(uint64_t millicpus);
// To three places at most.
std::string format_decimal(double value);

// "30s", "500ms", "2m" or "1h"; a bare number is seconds.
Result<uint32_t> parse_duration_ms(std::string_view duration);

// "TERM", "sigterm" or "15".
Result<int> parse_signal(std::string_view name);

// RFC 3339, in UTC, to the millisecond.
std::string format_time(int64_t ms);

// Random lower-case hexadecimal digits.
std::string random_hex(size_t digits);

}  // namespace bobbin
