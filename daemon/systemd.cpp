#include "daemon/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>

#include "base/text.h"

namespace gcmcrypt::daemon {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// 0 unless it is set to a number.
uint64_t number_in(const char* name) {
  const std::string_view text = variable(name);
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

bool names_this_process(const char* name) { return number_in(name) == static_cast<uint64_t>(getpid()); }

std::optional<std::string> unless_empty(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return std::string(text);
}

}  // namespace

Notifier::Notifier() {
  const std::string_view path = variable("NOTIFY_SOCKET");
  if (!path.empty()) socket_ = Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const timeval patience{1, 0};
  if (socket_) setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

// The address is given each time, since the manager's socket is a new one after it re-executes.
void Notifier::send(const std::string& message) const {
  const std::string_view path = variable("NOTIFY_SOCKET");
  sockaddr_un address{};
  if (!socket_ || path.size() >= sizeof address.sun_path) return;
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  uninterrupted([&] {
    return sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL,
                  reinterpret_cast<const sockaddr*>(&address), size);
  });
}

void Notifier::ready(const std::string& status) const { send("READY=1\nSTATUS=" + status); }

void Notifier::reloading() const {
  const auto now =
      std::chrono::duration_cast<microseconds>(std::chrono::steady_clock::now().time_since_epoch());
  send("RELOADING=1\nMONOTONIC_USEC=" + std::to_string(now.count()));
}

void Notifier::stopping(milliseconds patience) const {
  send("STOPPING=1\nSTATUS=draining\nEXTEND_TIMEOUT_USEC=" + std::to_string(microseconds(patience).count()));
}

void Notifier::feed_watchdog() const { send("WATCHDOG=1"); }

std::optional<milliseconds> watchdog_timeout() {
  const uint64_t timeout = number_in("WATCHDOG_USEC") / 1000;
  if (timeout == 0 || (!variable("WATCHDOG_PID").empty() && !names_this_process("WATCHDOG_PID")))
    return std::nullopt;
  return milliseconds(timeout);
}

std::vector<ActivatedSocket> take_activated_sockets() {
  constexpr int kFirst = 3;
  std::vector<ActivatedSocket> sockets;
  std::string_view names = variable("LISTEN_FDNAMES");
  const uint64_t count = names_this_process("LISTEN_PID") ? number_in("LISTEN_FDS") : 0;
  for (int number = kFirst; sockets.size() < count && fcntl(number, F_SETFD, FD_CLOEXEC) == 0; ++number) {
    sockets.push_back({unless_empty(take_until(names, ':')).value_or("unknown"), Descriptor(number)});
  }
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
