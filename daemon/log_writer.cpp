#include "daemon/log_writer.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <thread>

#include "base/descriptor.h"

namespace gcmcrypt::daemon {
namespace {

// Some 40,000 lines of the connection log.
constexpr size_t kMostQueued = 8 * kMiB;
constexpr auto kGatheringTime = std::chrono::milliseconds(20);

bool write_all(std::string_view text) {
  while (!text.empty()) {
    const ssize_t size = write(STDERR_FILENO, text.data(), text.size());
    if (size < 0 && errno != EAGAIN && errno != EINTR) return false;
    pollfd output{STDERR_FILENO, POLLOUT, 0};
    if (size < 0) poll(&output, 1, -1);
    if (size > 0) text.remove_prefix(static_cast<size_t>(size));
  }
  return true;
}

}  // namespace

LogWriter::LogWriter(DescribeLoss describe_loss) : describe_loss_(std::move(describe_loss)) {
  // The thread takes no signals. With SIGTTOU blocked, a terminal cannot stop the daemon for writing.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread([this] { run(); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void LogWriter::add(std::string_view line, bool urgent) {
  std::unique_lock lock(mutex_);
  if (queue_.size() + line.size() > kMostQueued) {
    ++lost_;
    return;
  }
  const bool wake = queue_.empty() || (urgent && !urgent_);
  queue_ += line;
  ++queued_;
  urgent_ |= urgent;
  lock.unlock();
  if (wake) has_work_.notify_one();
}

size_t LogWriter::flush(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const uint64_t wanted = queued_;
  urgent_ = !queue_.empty();
  has_work_.notify_one();
  return progressed_.wait_for(lock, patience, [&] { return finished_ >= wanted; }) ? 0 : wanted - finished_;
}

void LogWriter::count_lost(uint64_t lines) {
  const std::lock_guard lock(mutex_);
  lost_ += lines;
}

uint64_t LogWriter::lost() const {
  const std::lock_guard lock(mutex_);
  return lost_;
}

void LogWriter::run() {
  pthread_setname_np(pthread_self(), "gcmcryptd-log");
  while (true) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [&] { return !queue_.empty(); });
    has_work_.wait_for(lock, kGatheringTime, [&] { return urgent_; });
    const std::string lines = std::exchange(queue_, {});
    const uint64_t lost = lost_;
    urgent_ = false;
    lock.unlock();
    write_out(lines);
    try {
      if (lost != lost_and_reported_ && write_all(describe_loss_(lost))) lost_and_reported_ = lost;
    } catch (const std::bad_alloc&) {
      continue;  // the next round reports them
    }
  }
}

// Whole lines, in writes that a pipe does not mix with another process's.
void LogWriter::write_out(std::string_view lines) {
  while (!lines.empty()) {
    size_t end = lines.rfind('\n', PIPE_BUF - 1);
    if (end == std::string_view::npos) end = lines.find('\n');
    const std::string_view part = lines.substr(0, end + 1);
    lines.remove_prefix(part.size());
    const bool written = write_all(part);
    const auto count = static_cast<uint64_t>(std::ranges::count(part, '\n'));
    const std::lock_guard lock(mutex_);
    finished_ += count;
    if (!written) lost_ += count;
    progressed_.notify_all();
  }
}

}  // namespace gcmcrypt::daemon
