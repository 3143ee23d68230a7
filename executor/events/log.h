// The daemon's log, which is its standard error: a line of KEY=VALUE fields for each event.
#pragma once

#include "common/ids.h"

namespace bobbin {

// The numbers are syslog's.
enum class Level : uint8_t { kError = 3, kWarning = 4, kInfo = 6 };

void log_line(std::string_view message, Level level = Level::kWarning);
// `fields` are Bobbin's own words, such as " state=PAUSED".
void log_about(const ContainerId& id, std::string_view message, Level level = Level::kWarning,
               std::string_view fields = {});

// A field whose value may be a user's text.
std::string log_field(std::string_view key, std::string_view value);

}  // namespace bobbin
