// The configuration file as a value. Parsing touches no file and no environment.
#pragma once

#include "base/error.h"
#include "daemon/log.h"
#include "keys/key_file.h"
#include "net/endpoint.h"
#include "tunnel/session.h"

namespace gcmcrypt::daemon {

inline constexpr size_t kMaxConfigSize = kMiB;
inline constexpr std::string_view kCredentialPrefix = "credential:";

// A value, and the "file:line" that gave it.
template <class T>
struct Located {
  T value;
  std::string where;
};

enum class ProxyProtocol { kOff, kPeer, kOpen };
inline constexpr std::array<std::string_view, 2> kRoleNames = {"client", "server"};

struct TunnelConfig {
  std::string where;
  std::string name;
  tunnel::Role role = tunnel::Role::kServer;
  std::vector<Located<net::Endpoint>> listen;
  net::Endpoint connect;
  // Each file is a path, already taken from the configuration's directory, or "credential:NAME".
  std::vector<Located<std::string>> keys;
  std::optional<Located<std::string>> peers_file;
  std::optional<std::vector<keys::NamedKey>> peers;
  std::string service;
  size_t max_connections = 16384;
  size_t max_handshakes = 1024;
  tunnel::Timeouts timeouts;
  ProxyProtocol proxy_protocol = ProxyProtocol::kOff;
  bool allow_remote_plaintext = false;
  mode_t socket_mode = 0600;
  std::optional<Located<std::string>> socket_group;
};

struct DaemonConfig {
  unsigned threads = 0;
  std::optional<Located<net::Endpoint>> control;
  std::optional<Located<net::Endpoint>> metrics;
  tunnel::Duration drain_timeout = std::chrono::seconds(30);
  Level log_level = Level::kInfo;
};

struct Config {
  DaemonConfig daemon;
  std::vector<TunnelConfig> tunnels;
};

// `path` is for messages and relative names. Throws Failure::kUsage, naming file, line and cause.
Config parse_config(ByteView content, const std::string& path);

// Finds `control` even in a file that parse_config() refuses: the daemon must get to hear of that file.
std::optional<net::Endpoint> find_control(ByteView content, const std::string& path);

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
