#include "cmd/batch/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdio>

#include "cmd/batch/job_list.h"
#include "cmd/console.h"
#include "cmd/descriptors.h"
#include "cmd/numbers.h"
#include "cmd/process/environment.h"

namespace gcmcrypt::cmd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kBarWidth = 20;

std::string format_duration(double exact_seconds) {
  const long seconds = std::lround(std::min(exact_seconds, 1e9));
  char text[48];
  std::snprintf(text, sizeof text, "%ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60, seconds % 60);
  return text;
}

std::string describe(uint64_t bytes, std::optional<uint64_t> total, std::chrono::duration<double> elapsed) {
  const auto done = static_cast<double>(bytes);
  const double rate = done / std::max(elapsed.count(), 1e-6);
  const std::string speed = "  " + format_size(rate) + "/s  ";
  if (!total || bytes == 0) return format_size(done) + speed + format_duration(elapsed.count());

  const auto whole = static_cast<double>(std::max(*total, bytes));
  std::string bar(static_cast<size_t>(kBarWidth * done / whole), '#');
  bar.resize(kBarWidth, '-');
  return "[" + bar + "] " + std::to_string(static_cast<int>(100 * done / whole)) + "% of " +
         format_size(whole) + speed + format_duration((whole - done) / rate) + " left";
}

bool can_redraw() { return isatty(STDERR_FILENO) != 0 && variable_or("TERM") != "dumb"; }

void redraw(std::string line) {
  // A job in the background leaves the terminal to the one in front.
  if (const pid_t front = tcgetpgrp(STDERR_FILENO); front > 0 && front != getpgrp()) return;
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && line.size() >= size.ws_col) {
    line.erase(0, line.size() + 1 - size.ws_col);  // cuts the bar, and keeps the figures
  }
  show_status(line);
}

// False if stopped first.
bool sleep_for(Clock::duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

// A bar would scribble over data that is being typed or shown.
bool has_data_on_terminal(const JobPlan& plan) {
  const std::optional<int> in = descriptor_named(plan.operands.front());
  const std::optional<int> out = descriptor_named(plan.output.value_or(in ? "-" : ""), STDOUT_FILENO);
  return (in && isatty(*in) != 0) || (out && isatty(*out) != 0);
}

// The bytes in the plan's inputs, added to `total`, if that can be known. It may be slow.
std::optional<uint64_t> measure_inputs(const JobPlan& plan, uint64_t total, const std::stop_token& stop) try {
  JobList jobs(plan, [](Omission, const std::string&) {});
  while (const auto job = jobs.next()) {
    if (plan.is_many() && stop.stop_requested()) return std::nullopt;
    const auto status = status_of_operand(job->input);
    if (!status || S_ISDIR(status->st_mode)) continue;
    if (!S_ISREG(status->st_mode)) return std::nullopt;
    total += static_cast<uint64_t>(status->st_size);
  }
  return total;
} catch (const std::exception&) {
  return std::nullopt;
}

void display(const std::stop_token& stop, bool requested, const JobPlan& plan, bool removes,
             const io::Meter& meter) {
  const Clock::time_point start = Clock::now();
  const bool in_place = can_redraw();
  if (!requested && !sleep_for(1s, stop)) return;
  // Inputs that are already removed cannot be measured, so the bytes read so far stand in for them.
  const auto total = measure_inputs(plan, removes && plan.is_many() ? meter.load() : 0, stop);
  const auto line = [&] { return describe(meter, total, Clock::now() - start); };

  while (sleep_for(in_place ? 200ms : 1s, stop)) {
    // Until data flows, another program in the pipeline may be prompting.
    if (meter != 0) in_place ? redraw(line()) : write_message(line());
  }
  show_status("");
  if (requested) write_message(line());
}

}  // namespace

std::jthread show_progress(const BatchOptions& options, const JobPlan& plan, bool removes,
                           const io::Meter& meter) {
  const bool requested = options.progress;
  if (options.dry_run || (!requested && (options.quiet || !can_redraw() || has_data_on_terminal(plan))))
    return {};
  try {
    return std::jthread([requested, &plan, removes, &meter](const std::stop_token& stop) {
      display(stop, requested, plan, removes, meter);
    });
  } catch (const std::system_error&) {
    return {};  // the work goes on without a display
  }
}

}  // namespace gcmcrypt::cmd
