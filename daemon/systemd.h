// What a service manager tells us through the environment, and what we tell it. Without one, all is empty.
#pragma once

#include <chrono>
#include <optional>

#include "base/descriptor.h"

namespace gcmcrypt::daemon {

class Notifier {
 public:
  Notifier();

  void ready(const std::string& status) const;
  void reloading() const;
  // `patience` is how long the stop may take.
  void stopping(std::chrono::milliseconds patience) const;
  void feed_watchdog() const;

 private:
  void send(const std::string& message) const;

  Descriptor socket_;
};

// How long the watchdog waits for its next meal.
std::optional<std::chrono::milliseconds> watchdog_timeout();

struct ActivatedSocket {
  std::string name;  // several may have the same
  Descriptor descriptor;
};
// Call it once, before opening anything.
std::vector<ActivatedSocket> take_activated_sockets();

std::optional<std::string> runtime_directory();
std::optional<std::string> credentials_directory();
bool is_journal(int descriptor);

}  // namespace gcmcrypt::daemon
