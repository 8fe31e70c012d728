// What a service manager tells us through the environment, and what we tell it. Without one, all is empty.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "base/descriptor.h"

namespace gcmcrypt::daemon {

// A manager that does not read would block sd_notify, so a thread of its own sends the messages, in order.
class Notifier {
 public:
  Notifier();
  // Gives the last messages a second to leave.
  ~Notifier();

  void ready(const std::string& status);
  void reloading();
  // `patience` is how long the stop may take.
  void stopping(std::chrono::milliseconds patience);
  void ping_watchdog();

 private:
  struct Queue;

  void send(std::string message);

  std::shared_ptr<Queue> queue_;  // null without a manager
};

// How long the watchdog waits for a ping.
std::optional<std::chrono::milliseconds> watchdog_timeout();

struct ActivatedSocket {
  std::string name;  // several may have the same
  Descriptor descriptor;
};
// Call it before opening anything or starting a thread. It leaves none for a later call, or program.
std::vector<ActivatedSocket> take_activated_sockets();

std::optional<std::string> runtime_directory();
std::optional<std::string> credentials_directory();
bool is_journal(int descriptor);

}  // namespace gcmcrypt::daemon
