// Lines on stderr, from any thread. If stderr is stuck they are dropped and counted, never waited for.
#pragma once

#include <array>
#include <string>

namespace gcmcrypt::daemon {

enum class Level { kError, kWarning, kInfo, kDebug };
inline constexpr std::array<std::string_view, 4> kLevelNames = {"error", "warning", "info", "debug"};

void set_log_level(Level level);
bool is_logged(Level level);

void log(Level level, std::string_view message);
// For what others can cause at will. Only a few lines of each kind pass in a period.
void log_limited(Level level, const std::string& kind, std::string_view message);
// Says how many lines were held back in periods that are over, or with `all` in any.
void log_suppressed(bool all = false);

}  // namespace gcmcrypt::daemon
