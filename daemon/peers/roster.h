// The tunnels of one configuration, as the workers look them up. Never changed once in use.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/peers/tunnel_state.h"

namespace gcmcrypt::daemon {

// An address on which servers and relays accept wires. Until a handshake names a service, the first tunnel
// counts it and sets its limits.
struct Port {
  // Null if no tunnel here has that service.
  std::shared_ptr<const Tunnel> find(const std::string& service) const;

  Located<net::Endpoint> endpoint;
  Tunnels tunnels = {};
  std::map<std::string, std::shared_ptr<const Tunnel>> by_service = {};
  tunnel::Services services = {};
};
using Ports = std::vector<std::shared_ptr<const Port>>;

// Each `listen` address of the servers and relays, once.
Ports ports_of(const Tunnels& tunnels);

// What a tunnel brings to a handshake.
tunnel::Terms terms_of(const Tunnel& tunnel);
// Where a client's or an agent's wires go, and how it gets a link there.
const std::shared_ptr<net::Destination>& far_ends(const Tunnel& tunnel);
net::Connector::Plan plan_of(const Tunnel& tunnel);
// Where a server or agent takes a connection that asks for this port, or with 0 for none. Null is nowhere.
std::shared_ptr<net::Destination> targets_of(const Tunnel& tunnel, uint16_t port);
// All whose names it looks up.
std::vector<std::shared_ptr<net::Destination>> destinations_of(const Tunnel& tunnel);
Quota::Limits limits_of(const Tunnel& tunnel);
bool allows(const Tunnel& tunnel, tunnel::Features agreed);
// Whether a spare that was made for one is just what the other would make.
bool makes_same_links(const Tunnel& a, const Tunnel& b);
// And it would be dialled to the same places.
bool makes_same_wires(const Tunnel& a, const Tunnel& b);

class Roster {
 public:
  Roster() = default;
  Roster(const Tunnels& tunnels, const DaemonConfig& config);

  // That tunnel's form here, or null if it is gone.
  std::shared_ptr<const Tunnel> current(const Tunnel& tunnel) const;
  const std::map<const TunnelState*, std::shared_ptr<const Tunnel>>& tunnels() const { return tunnels_; }

  bool log_connections = false;
  bool metrics_by_peer = false;

 private:
  // All the forms of a tunnel have one state.
  std::map<const TunnelState*, std::shared_ptr<const Tunnel>> tunnels_;
};

}  // namespace gcmcrypt::daemon
