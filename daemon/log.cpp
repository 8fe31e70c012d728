#include "daemon/log.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <ctime>
#include <map>
#include <mutex>

#include "base/descriptor.h"
#include "base/text.h"
#include "daemon/systemd.h"

namespace gcmcrypt::daemon {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPeriod = std::chrono::seconds(10);
constexpr size_t kLinesPerPeriod = 5;

struct Period {
  Level level;
  Clock::time_point end;
  size_t lines = 0;
};

std::atomic<Level> current_level = Level::kInfo;
std::mutex mutex;
std::map<std::string, Period> periods;
size_t dropped = 0;

std::string prefix(Level level) {
  constexpr std::array<const char*, 4> kPriorities = {"<3>", "<4>", "<6>", "<7>"};
  static const bool to_journal = is_journal(STDERR_FILENO);
  const auto index = static_cast<size_t>(level);
  if (to_journal) return kPriorities[index];
  const time_t now = time(nullptr);
  tm parts{};
  char stamp[32];
  const size_t size = strftime(stamp, sizeof stamp, "%FT%TZ ", gmtime_r(&now, &parts));
  return std::string(stamp, size).append(kLevelNames[index]).append(": ");
}

// A pipe that polls as writable takes PIPE_BUF bytes without blocking.
bool try_write(Level level, std::string_view message) {
  constexpr size_t kLongestMessage = PIPE_BUF / 2;
  const std::string line = prefix(level) + printable(printable(message).substr(0, kLongestMessage)) + "\n";
  pollfd output{STDERR_FILENO, POLLOUT, 0};
  return uninterrupted([&] { return poll(&output, 1, 0); }) == 1 &&
         uninterrupted([&] { return write(STDERR_FILENO, line.data(), line.size()); }) > 0;
}

void write_line(Level level, std::string_view message) {
  if (dropped != 0 && try_write(Level::kWarning, "the log was blocked; lost " + counted(dropped, "line")))
    dropped = 0;
  if (!try_write(level, message)) ++dropped;
}

}  // namespace

void set_log_level(Level level) { current_level = level; }
bool is_logged(Level level) { return level <= current_level; }

void log(Level level, std::string_view message) {
  if (!is_logged(level)) return;
  const std::lock_guard lock(mutex);
  write_line(level, message);
}

void log_limited(Level level, const std::string& kind, std::string_view message) {
  if (!is_logged(level)) return;
  const std::lock_guard lock(mutex);
  Period& period = periods.try_emplace(kind, Period{level, Clock::now() + kPeriod}).first->second;
  if (++period.lines <= kLinesPerPeriod) write_line(level, message);
}

void log_suppressed(bool all) {
  const std::lock_guard lock(mutex);
  std::erase_if(periods, [&](const auto& entry) {
    const auto& [kind, period] = entry;
    if (!all && Clock::now() < period.end) return false;
    if (period.lines > kLinesPerPeriod) {
      write_line(period.level, kind + ": suppressed " + counted(period.lines - kLinesPerPeriod, "more line"));
    }
    return true;
  });
}

}  // namespace gcmcrypt::daemon
