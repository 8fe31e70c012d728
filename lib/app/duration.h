#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace gcmcrypt {

// "250ms", "1.5s", "2m", "1h30m", "1d", or a number of seconds. Gives nothing for anything else.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

// Gives nothing if negative, over ten years, or above zero yet under a millisecond.
std::optional<std::chrono::milliseconds> duration_of_seconds(double seconds);

}  // namespace gcmcrypt
