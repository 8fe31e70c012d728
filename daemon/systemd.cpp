#include "daemon/systemd.h"

#include <systemd/sd-daemon.h>

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr size_t kMostNotices = 64;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::string> unless_empty(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return std::string(text);
}

}  // namespace

struct Notifier::Queue {
  [[noreturn]] void run() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return !messages.empty(); });
      const char* message = messages.front().c_str();
      lock.unlock();
      sd_notify(0, message);
      lock.lock();
      messages.pop_front();
      changed.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::string> messages;  // the first is being sent
};

Notifier::Notifier() {
  if (variable("NOTIFY_SOCKET").empty()) return;
  queue_ = std::make_shared<Queue>();
  std::thread([queue = queue_] { queue->run(); }).detach();
}

Notifier::~Notifier() {
  if (!queue_) return;
  std::unique_lock lock(queue_->mutex);
  queue_->changed.wait_for(lock, std::chrono::seconds(1), [&] { return queue_->messages.empty(); });
}

void Notifier::send(std::string message) {
  if (!queue_) return;
  const std::lock_guard lock(queue_->mutex);
  // The latest is the one that is still true.
  if (queue_->messages.size() == kMostNotices) queue_->messages.pop_back();
  queue_->messages.push_back(std::move(message));
  queue_->changed.notify_all();
}

void Notifier::ready(const std::string& status) { send("READY=1\nSTATUS=" + status); }

void Notifier::reloading() {
  const auto now =
      std::chrono::duration_cast<microseconds>(std::chrono::steady_clock::now().time_since_epoch());
  send("RELOADING=1\nMONOTONIC_USEC=" + std::to_string(now.count()));
}

void Notifier::stopping(milliseconds patience) {
  send("STOPPING=1\nSTATUS=draining\nEXTEND_TIMEOUT_USEC=" + std::to_string(microseconds(patience).count()));
}

void Notifier::ping_watchdog() { send("WATCHDOG=1"); }

std::optional<milliseconds> watchdog_timeout() {
  uint64_t timeout = 0;
  if (sd_watchdog_enabled(0, &timeout) <= 0) return std::nullopt;
  return milliseconds(timeout / 1000);
}

std::vector<ActivatedSocket> take_activated_sockets() {
  char** names = nullptr;
  const int count = sd_listen_fds_with_names(/*unset_environment=*/1, &names);
  if (count < 0) throw system_error("cannot take the sockets from systemd", -count);
  std::vector<ActivatedSocket> sockets;
  for (int i = 0; i < count; ++i) {
    sockets.push_back({names[i], Descriptor(SD_LISTEN_FDS_START + i)});
    std::free(names[i]);
  }
  std::free(static_cast<void*>(names));
  return sockets;
}

std::optional<std::string> runtime_directory() {
  std::string_view directories = variable("RUNTIME_DIRECTORY");
  return unless_empty(take_until(directories, ':'));
}

std::optional<std::string> credentials_directory() { return unless_empty(variable("CREDENTIALS_DIRECTORY")); }

bool is_journal(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 &&
         variable("JOURNAL_STREAM") == std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino);
}

}  // namespace gcmcrypt::daemon
