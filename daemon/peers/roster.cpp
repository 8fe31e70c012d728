#include "daemon/peers/roster.h"

namespace gcmcrypt::daemon {

std::shared_ptr<const Tunnel> Port::find(const std::string& service) const {
  const auto found = by_service.find(service);
  return found == by_service.end() ? nullptr : found->second;
}

Ports ports_of(const Tunnels& tunnels) {
  std::vector<Port> ports;
  std::map<std::string, size_t> indices;
  for (const auto& tunnel : tunnels) {
    if (tunnel->config.initiates()) continue;
    for (const auto& listen : tunnel->config.listen) {
      const auto [index, is_new] = indices.try_emplace(listen.value.text(), ports.size());
      Port& port = is_new ? ports.emplace_back(Port{listen}) : ports[index->second];
      port.tunnels.push_back(tunnel);
      port.by_service.emplace(tunnel->config.service, tunnel);
    }
  }
  Ports shared;
  for (Port& port : ports) {
    auto services = std::make_shared<std::vector<tunnel::Terms>>();
    for (const auto& tunnel : port.tunnels) services->push_back(terms_of(*tunnel));
    port.services = std::move(services);
    shared.push_back(std::make_shared<const Port>(std::move(port)));
  }
  return shared;
}

tunnel::Terms terms_of(const Tunnel& tunnel) {
  const TunnelConfig& config = tunnel.config;
  tunnel::Timeouts timeouts = config.timeouts;
  timeouts.peer = config.peer_timeout.value_or(tunnel::kDefaultPeerTimeout);
  if (config.is_udp) timeouts.idle = {};  // it is the sources' there
  return {.credentials = tunnel.credentials,
          .timeouts = timeouts,
          .post_quantum = config.post_quantum,
          .standby = config.mode != TunnelMode::kClient || config.spare_connections != 0,
          .reverse = config.mode == TunnelMode::kAgent || config.mode == TunnelMode::kRelay,
          .echo = true,
          .resume_timeout = config.resume_timeout,
          .instance = daemon_instance(),
          .ports = true,
          .reuse = !config.is_udp,
          .edition = tunnel.edition,
          .datagrams = config.is_udp};
}

const std::shared_ptr<net::Destination>& far_ends(const Tunnel& tunnel) {
  return tunnel.config.mode == TunnelMode::kAgent ? tunnel.relays : tunnel.destination;
}

std::shared_ptr<net::Destination> targets_of(const Tunnel& tunnel, uint16_t port) {
  if (port == 0 || tunnel.ports.empty()) return tunnel.config.connect.empty() ? nullptr : tunnel.destination;
  const auto found = tunnel.ports.find(port);
  return found != tunnel.ports.end() ? found->second : nullptr;
}

std::vector<std::shared_ptr<net::Destination>> destinations_of(const Tunnel& tunnel) {
  std::vector all = {tunnel.destination, tunnel.relays};
  for (const auto& [port, targets] : tunnel.ports) all.push_back(targets);
  if (tunnel.proxy) all.push_back(tunnel.proxy->destination);
  return all;
}

net::Connector::Plan plan_of(const Tunnel& tunnel) {
  return {far_ends(tunnel), terms_of(tunnel), tunnel.current_servers(), tunnel.state->refused_keys,
          tunnel.proxy};
}

Quota::Limits limits_of(const Tunnel& tunnel) {
  const TunnelConfig& config = tunnel.config;
  const bool limits_peers = !config.initiates() && config.max_connections_per_peer != 0;
  return {config.max_connections, limits_peers ? config.max_connections_per_peer : SIZE_MAX};
}

bool allows(const Tunnel& tunnel, tunnel::Features agreed) {
  return agreed.hybrid || tunnel.config.post_quantum != tunnel::PostQuantum::kRequire;
}

bool makes_same_links(const Tunnel& a, const Tunnel& b) {
  const auto terms = [](const Tunnel& tunnel) {
    const TunnelConfig& config = tunnel.config;
    const tunnel::Timeouts& timeouts = config.timeouts;
    return std::tuple(config.service, config.post_quantum, timeouts.heartbeat_seconds, timeouts.idle,
                      timeouts.connect, config.peer_timeout, config.resume_timeout,
                      config.spare_connections != 0, tunnel.proxy ? tunnel.proxy->text() : "");
  };
  if (terms(a) != terms(b)) return false;
  if (a.config.initiates())
    return a.servers == b.servers && a.credentials->keys.front().id() == b.credentials->keys.front().id();
  // A wire must not go on serving callers whom today's settings would not have let in.
  const auto still_listens = [&](const auto& old) {
    return std::ranges::any_of(b.config.listen, [&](const auto& now) { return now.value == old.value; });
  };
  return a.config.accept_proxy_from == b.config.accept_proxy_from &&
         std::ranges::all_of(a.config.listen, still_listens);
}

bool makes_same_wires(const Tunnel& a, const Tunnel& b) {
  return makes_same_links(a, b) &&
         (!a.config.initiates() || far_ends(a)->endpoints() == far_ends(b)->endpoints());
}

Roster::Roster(const Tunnels& tunnels, const DaemonConfig& config)
    : log_connections(config.log_connections), metrics_by_peer(config.metrics_by_peer) {
  for (const auto& tunnel : tunnels) tunnels_[tunnel->state.get()] = tunnel;
}

std::shared_ptr<const Tunnel> Roster::current(const Tunnel& tunnel) const {
  const auto found = tunnels_.find(tunnel.state.get());
  return found == tunnels_.end() ? nullptr : found->second;
}

}  // namespace gcmcrypt::daemon
