#include "daemon/log.h"

#include <unistd.h>

#include <atomic>
#include <climits>
#include <ctime>
#include <map>

#include "app/json.h"
#include "base/text.h"
#include "daemon/log_writer.h"
#include "daemon/systemd.h"

namespace gcmcrypt::daemon {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPeriod = std::chrono::seconds(10);
constexpr size_t kLinesPerPeriod = 5;
constexpr auto kRefusedKeyPeriod = std::chrono::minutes(1);
constexpr size_t kMostRefusedKeys = 100;
constexpr size_t kLongestMessage = PIPE_BUF / 2;

struct Period {
  Level level;
  Clock::time_point end;
  size_t lines = 0;
};

std::atomic<Level> current_level = Level::kInfo;
std::atomic<LogFormat> current_format = LogFormat::kText;

// Never destroyed, since a detached thread may log while the program exits.
struct Limiter {
  std::mutex mutex;
  std::map<std::string, Period> periods;
  // By tunnel and key: when it may be named again.
  std::map<std::pair<std::string, std::string>, Clock::time_point> refused_keys;
};
Limiter& limiter() {
  static auto* const limiter = new Limiter;
  return *limiter;
}

std::string timestamp() { return utc_text(time(nullptr)); }

Json json_of(const Field& field) {
  return std::visit([](auto value) { return Json(value); }, field.value);
}

// As in JSON, but a plain word needs no quotes.
std::string text_of(const Field& field) {
  const auto is_plain = [](char c) { return c > ' ' && c < 0x7f && c != '"' && c != '\\' && c != '='; };
  const auto* text = std::get_if<std::string_view>(&field.value);
  if (text != nullptr && !text->empty() && std::ranges::all_of(*text, is_plain)) return std::string(*text);
  return json_text(json_of(field));
}

// Cutting may split a character, which the second pass escapes.
std::string safe(std::string_view message) {
  return printable(printable(message).substr(0, kLongestMessage));
}

// `message` is safe to print.
std::string format_line(Level level, std::string_view message, const Fields& fields) {
  constexpr std::array<const char*, 4> kPriorities = {"<3>", "<4>", "<6>", "<7>"};
  static const bool to_journal = is_journal(STDERR_FILENO);
  const auto index = static_cast<size_t>(level);
  std::string line = to_journal ? kPriorities[index] : "";
  if (current_format == LogFormat::kJson) {
    Json object = Json::object();
    object.get_ref<Json::object_t&>().reserve(3 + fields.size());
    object["time"] = timestamp();
    object["level"] = kLevelNames[index];
    object["message"] = message;
    for (const Field& field : fields) object[field.name] = json_of(field);
    line += json_text(object);
  } else {
    if (!to_journal) line.append(timestamp()).append(" ").append(kLevelNames[index]).append(": ");
    line += message;
  }
  return line += '\n';
}

LogWriter& writer() {
  static auto* const writer = new LogWriter([](uint64_t lost) {
    return format_line(Level::kWarning, "the log was blocked; lost " + counted(lost, "line") + " so far",
                       {{"lost", lost}});
  });
  return *writer;
}

}  // namespace

std::string utc_text(time_t time) {
  tm parts{};
  char stamp[32];
  gmtime_r(&time, &parts);
  return {stamp, strftime(stamp, sizeof stamp, "%FT%TZ", &parts)};
}

void configure_log(Level level, LogFormat format) {
  current_level = level;
  current_format = format;
}

LogFormat log_format() { return current_format; }
bool is_logged(Level level) { return level <= current_level; }

void log(Level level, std::string_view message, const Fields& fields) try {
  if (is_logged(level)) writer().add(format_line(level, safe(message), fields), true);
} catch (const std::bad_alloc&) {
  count_lost_log_lines(1);
}

void log_limited(Level level, const std::string& kind, std::string_view message, const Fields& fields) try {
  if (!is_logged(level)) return;
  const std::lock_guard lock(limiter().mutex);
  Period& period = limiter().periods.try_emplace(kind, Period{level, Clock::now() + kPeriod}).first->second;
  if (++period.lines <= kLinesPerPeriod) log(level, message, fields);
} catch (const std::bad_alloc&) {
  count_lost_log_lines(1);
}

void log_refused_key(const std::string& tunnel, const std::string& key, std::string_view message,
                     const Fields& fields) try {
  if (!is_logged(Level::kWarning)) return;
  const std::string kind = tunnel + ": not_authorised";
  const std::lock_guard lock(limiter().mutex);
  auto& refused_keys = limiter().refused_keys;
  if (refused_keys.size() < kMostRefusedKeys &&
      refused_keys.try_emplace({tunnel, key}, Clock::now() + kRefusedKeyPeriod).second) {
    return log(Level::kWarning, message, fields);
  }
  // The rest are only counted.
  ++limiter()
        .periods.try_emplace(kind, Period{Level::kWarning, Clock::now() + kPeriod, kLinesPerPeriod})
        .first->second.lines;
} catch (const std::bad_alloc&) {
  count_lost_log_lines(1);
}

void log_record(std::string_view message, const Fields& fields) try {
  std::string text(message);
  if (current_format == LogFormat::kText) {
    text += ':';
    for (const Field& field : fields) text.append(" ").append(field.name).append("=").append(text_of(field));
  }
  writer().add(format_line(Level::kInfo, text, fields), false);
} catch (const std::bad_alloc&) {
  count_lost_log_lines(1);
}

void log_suppressed(bool all) {
  const std::lock_guard lock(limiter().mutex);
  const auto now = Clock::now();
  std::erase_if(limiter().refused_keys, [&](const auto& entry) { return entry.second <= now; });
  std::erase_if(limiter().periods, [&](const auto& entry) {
    const auto& [kind, period] = entry;
    if (!all && now < period.end) return false;
    if (period.lines > kLinesPerPeriod) {
      log(period.level, kind + ": suppressed " + counted(period.lines - kLinesPerPeriod, "more line"));
    }
    return true;
  });
}

size_t flush_log(std::chrono::milliseconds patience) { return writer().flush(patience); }
void count_lost_log_lines(uint64_t count) { writer().count_lost(count); }
uint64_t lost_log_lines() { return writer().lost(); }

}  // namespace gcmcrypt::daemon
