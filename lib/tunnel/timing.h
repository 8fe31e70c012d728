// Time, as the owner of a connection tells it, and the limits that a connection sets on it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace gcmcrypt::tunnel {

using Duration = std::chrono::milliseconds;
using Time = Duration;  // since any fixed moment
inline constexpr Time kNever = Time::max();

// How long an abort may take to deliver what it has.
inline constexpr Duration kAbortGrace = std::chrono::seconds(5);

// Outlasts an outage of 60 s: TCP's back-off can double it, and the last PING may have come 15 s before.
inline constexpr Duration kDefaultPeerTimeout = std::chrono::seconds(150);

// For people, rounded up.
inline std::string in_seconds(Duration duration) {
  return std::to_string(std::chrono::ceil<std::chrono::seconds>(duration).count()) + " s";
}

struct Timeouts {
  Duration connect = std::chrono::seconds(10);  // the owner's to apply
  Duration handshake = std::chrono::seconds(10);
  uint16_t heartbeat_seconds = 15;  // 0 asks for no PINGs, and so allows any silence
  Duration idle{};                  // 0 is never
  // How long silence may last; four heartbeats if unset. Whoever was given neither this nor a heartbeat
  // sets kDefaultPeerTimeout.
  std::optional<Duration> peer = {};
};

}  // namespace gcmcrypt::tunnel
