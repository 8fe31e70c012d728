// The dispatcher's part in a live upgrade.
#include <algorithm>

#include "daemon/workers/dispatcher.h"

namespace gcmcrypt::daemon {
namespace {

using namespace std::chrono_literals;

// Only a handshake that we began is lost, and its application then dials again. So this need not be long.
constexpr net::Duration kHandshakePatience = 50ms;

bool is_dialling(const std::shared_ptr<const Tunnel>& tunnel) {
  const TunnelState& state = *tunnel->state;
  return tunnel->config.initiates() && state.handshakes.size() + state.wires.census().pending != 0;
}

// One that is gone gets a stand-in that no roster lists, so that its connections are revoked like any.
std::shared_ptr<const Tunnel> successor_of(const SavedTunnel& saved, const Tunnels& tunnels, size_t threads) {
  for (const auto& tunnel : tunnels) {
    if (tunnel->config.name == saved.name && tunnel->config.mode == saved.mode) return tunnel;
  }
  auto stand_in = std::make_shared<Tunnel>();
  stand_in->config.name = saved.name;
  stand_in->config.mode = saved.mode;
  stand_in->destination = stand_in->relays = std::make_shared<net::Destination>(std::vector<net::Endpoint>());
  stand_in->state = std::make_shared<TunnelState>(threads);
  return stand_in;
}

// The port that it came to, or else any other of its tunnel's.
std::shared_ptr<const Port> port_of(const SavedConnection& saved, const std::shared_ptr<const Tunnel>& tunnel,
                                    const Ports& ports) {
  std::shared_ptr<const Port> found;
  for (const auto& port : ports) {
    if (port->endpoint.value.text() == saved.port) return port;
    if (port->find(tunnel->config.service) == tunnel) found = port;
  }
  return found;
}

}  // namespace

void Dispatcher::quiesce(net::Task done) {
  workers_.set_keeps_spares(false);
  on_quiet_ = std::move(done);
  quiet_deadline_ = loop_.now() + kHandshakePatience;
  quiet_timer_.fire_after({});
}

void Dispatcher::check_quiet() {
  if (loop_.now() < quiet_deadline_ && std::any_of(tunnels_.begin(), tunnels_.end(), is_dialling))
    return quiet_timer_.fire_after(1ms);
  std::exchange(on_quiet_, {})();
}

void Dispatcher::save(SavedState& state) {
  workers_.freeze();
  state.next_serial = workers_.next_serial();
  std::map<const TunnelState*, size_t> indices;
  const auto index_of = [&](const Tunnel& tunnel) {
    const auto [found, is_new] = indices.try_emplace(tunnel.state.get(), state.tunnels.size());
    if (is_new) state.tunnels.push_back({tunnel.config.name, tunnel.config.mode, tunnel.state->totals()});
    return found->second;
  };
  for (const auto& tunnel : tunnels_) index_of(*tunnel);
  state.connections.reserve(connections());
  for (size_t i = 0; i < threads(); ++i) {
    workers_[i].inspect([&](Connection& connection) {
      std::optional<SavedConnection> saved = connection.save();
      if (!saved) return;
      saved->tunnel = index_of(connection.tunnel());
      state.connections.push_back(std::move(*saved));
    });
  }
}

void Dispatcher::resume() {
  workers_.thaw();
  workers_.set_keeps_spares(true);
  for (auto& [state, keeper] : keepers_) keeper.wake();
}

size_t Dispatcher::restore(SavedState& state) {
  workers_.set_next_serial(state.next_serial);
  Tunnels successors;
  for (const SavedTunnel& saved : state.tunnels) {
    successors.push_back(successor_of(saved, tunnels_, threads()));
    successors.back()->state->add(saved.totals);
  }

  const Ports ports = ports_of(tunnels_);
  const auto now = std::chrono::steady_clock::now();
  std::vector<std::vector<Inherited>> shares(threads());
  for (auto& share : shares) share.reserve(state.connections.size() / threads() + 1);
  size_t turn = 0;
  for (SavedConnection& saved : state.connections) {
    net::DetachedPump relay{std::move(saved.state), Descriptor(saved.wire), Descriptor(saved.application)};
    std::shared_ptr<const Tunnel> tunnel = successors[saved.tunnel];
    std::shared_ptr<const Port> port;
    if (!saved.port.empty()) {
      // A wire that has yet to be judged must not go on without a port to judge it.
      port = port_of(saved, tunnel, ports);
      if (!port) continue;
      tunnel = port->tunnels.front();
    }
    const ConnectionId id{saved.serial, turn++ % threads()};
    const bool is_application = saved.kind == SavedConnection::Kind::kApplication;
    if (port || (is_application && !saved.is_admitted && tunnel->config.initiates()))
      tunnel->state->handshakes.add(id);
    Arrival arrival{tunnel,        port, {tunnel->state, id}, workers_[id.worker].add_load(),
                    saved.address, {},   now - saved.age};
    shares[id.worker].push_back({std::move(arrival), std::move(saved), std::move(relay)});
  }
  std::atomic<size_t> revoked = 0;
  workers_.run_on_each([&](Worker& worker, size_t index) {
    for (Inherited& inherited : shares[index]) {
      if (worker.adopt(inherited)) ++revoked;
    }
  });
  return revoked;
}

}  // namespace gcmcrypt::daemon
