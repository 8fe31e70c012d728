// What workers tell the keeper of a tunnel's spares.
#pragma once

#include "daemon/config/settings.h"

namespace gcmcrypt::daemon {

struct SpareEvent {
  enum class Kind {
    kAgreed,    // a handshake there agreed to STANDBY
    kDeclined,  // one did not
    kFailed,    // a dial brought no spare
    kUsed,      // a spare now carries an application
    kLost,      // a spare has gone unused
  };

  std::shared_ptr<TunnelState> state;
  net::Address address;
  Kind kind;
};

// Where a client's or an agent's wires go.
inline net::Destination& far_ends(const Tunnel& tunnel) {
  return *(tunnel.config.mode == TunnelMode::kAgent ? tunnel.relays : tunnel.destination);
}

}  // namespace gcmcrypt::daemon
