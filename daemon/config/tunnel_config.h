// One tunnel's configuration as a value.
#pragma once

#include <map>

#include "base/error.h"
#include "keys/key_file.h"
#include "net/endpoint.h"
#include "net/network.h"
#include "net/outbound_proxy.h"
#include "tunnel/terms.h"

namespace gcmcrypt::daemon {

inline constexpr std::string_view kCredentialPrefix = "credential:";

// A value, and the "file:line" that gave it.
template <class T>
struct Located {
  T value;
  std::string where;
};

// Unlike Endpoint::text(), it escapes no path, and so differs for any two endpoints.
inline std::string exact_text(const net::Endpoint& endpoint) {
  return endpoint.kind == net::Endpoint::Kind::kUnix ? "unix:" + endpoint.name : endpoint.text();
}

enum class TunnelMode { kClient, kServer, kAgent, kRelay };
inline constexpr std::array<std::string_view, 4> kModeNames = {"client", "server", "agent", "relay"};
inline std::string mode_name(TunnelMode mode) { return std::string(kModeNames[static_cast<size_t>(mode)]); }

enum class ProxyProtocol { kOff, kPeer, kOpen };
using tunnel::PostQuantum;

struct TunnelConfig {
  // Across a reload or an upgrade, a tunnel is the same one as long as these are.
  using Identity = std::tuple<std::string, TunnelMode, bool>;
  Identity identity() const { return {name, mode, is_udp}; }
  // Whether it dials the other end, as a client and an agent do.
  bool initiates() const { return mode == TunnelMode::kClient || mode == TunnelMode::kAgent; }
  // Whether `connect` is the plaintext target, as for a server and an agent.
  bool has_target() const { return mode == TunnelMode::kServer || mode == TunnelMode::kAgent; }

  std::string where;
  std::vector<std::pair<std::string_view, size_t>>
      hashes;  // of each key's value, to tell what a reload changes
  std::string name;
  TunnelMode mode = TunnelMode::kServer;
  bool is_udp = false;  // as all its plaintext addresses are, or none
  // A client's applications, or a server's or relay's peers. Tunnels that share one spell it alike.
  std::vector<Located<net::Endpoint>> listen;
  std::vector<Located<net::Endpoint>> expose;  // a relay's applications
  std::vector<Located<net::Endpoint>> socks;   // and those that name an agent
  std::vector<net::Endpoint> connect;          // in order of preference; a relay has none
  std::vector<net::Endpoint> relays;           // an agent's
  std::map<uint16_t, std::vector<net::Endpoint>>
      ports;  // an agent's targets, beside `connect` or in its place
  // Each file is a path, already taken from the configuration's directory, or "credential:NAME".
  std::vector<Located<std::string>> keys;
  std::optional<Located<std::string>> peers_file;
  std::optional<std::vector<keys::NamedKey>> peers;
  std::string service;
  PostQuantum post_quantum = PostQuantum::kPrefer;
  size_t spare_connections = 0;
  size_t max_connections = 16384;
  size_t max_connections_per_peer = 0;  // 0 is no limit
  size_t max_handshakes = 1024;
  tunnel::Timeouts timeouts;
  // As written, or four times a heartbeat that was written. Unset, the protocol's default holds.
  std::optional<tunnel::Duration> peer_timeout;
  tunnel::Duration resume_timeout{};
  std::optional<net::Proxy> proxy;  // with one, the endpoints of its wires are net::behind_proxy()
  std::optional<Located<std::string>> proxy_credentials;
  std::vector<net::Network> accept_proxy_from;
  ProxyProtocol proxy_protocol = ProxyProtocol::kOff;
  bool allow_remote_plaintext = false;
  mode_t socket_mode = 0600;
  std::optional<Located<std::string>> socket_group;
};

// Runs `work`, and makes any error from it one of the configuration at `where`.
template <class Work>
auto at(const std::string& where, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.restated(Failure::kUsage, where + ": " + error.what());
  }
}

}  // namespace gcmcrypt::daemon
