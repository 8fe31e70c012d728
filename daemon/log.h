// Lines on stderr, from any thread. A thread of the log's own writes them, so no caller ever waits for
// stderr. If that is stuck they queue, up to a limit; beyond it they are dropped and counted.
#pragma once

#include <array>
#include <chrono>
#include <string>
#include <variant>
#include <vector>

namespace gcmcrypt::daemon {

enum class Level { kError, kWarning, kInfo, kDebug };
inline constexpr std::array<std::string_view, 4> kLevelNames = {"error", "warning", "info", "debug"};

enum class LogFormat { kText, kJson };
inline constexpr std::array<std::string_view, 2> kLogFormatNames = {"text", "json"};

// What a line says beside its message. Text need not be safe to print.
struct Field {
  std::string_view name;
  std::variant<std::string_view, uint64_t, double, bool> value;
};
using Fields = std::vector<Field>;

// As a line gives its time.
std::string utc_text(time_t time);

void configure_log(Level level, LogFormat format);
LogFormat log_format();
bool is_logged(Level level);

// Only JSON shows the fields, so the message must stand without them.
void log(Level level, std::string_view message, const Fields& fields = {});
// For what others can cause at will. Only a few lines of each kind pass in a period.
void log_limited(Level level, const std::string& kind, std::string_view message, const Fields& fields = {});
// A warning about a key that is not listed. Each key is named once a minute, however noisy the others are.
void log_refused_key(const std::string& tunnel, const std::string& key, std::string_view message,
                     const Fields& fields = {});
// A line for the record: at any level and any rate, and with its fields in text too.
void log_record(std::string_view message, const Fields& fields);

// Says how many lines were held back in periods that are over, or with `all` in any.
void log_suppressed(bool all = false);

// Waits until the lines so far are written, but no longer than `patience`. Returns how many are not.
size_t flush_log(std::chrono::milliseconds patience);
// Counts lines as lost, such as those that the program before an upgrade could not write.
void count_lost_log_lines(uint64_t count);
uint64_t lost_log_lines();

}  // namespace gcmcrypt::daemon
