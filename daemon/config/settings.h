// A configuration with its keys loaded: all that `gcmcryptd check` checks.
#pragma once

#include <map>

#include "daemon/config/config.h"
#include "net/destination.h"

namespace gcmcrypt::daemon {

class TunnelState;

// Never changed once in use: a reload makes new ones.
struct Tunnel {
  bool has_key(const tunnel::KeyId& key) const;
  // True for whoever holds a shared key.
  bool has_peer(const tunnel::Identity& identity) const {
    return !identity.peer || peers.contains(*identity.peer);
  }
  // The peer's name, else its key, else nothing. Not yet safe to print.
  std::string peer_name(const tunnel::Identity& identity) const;

  TunnelConfig config;
  std::shared_ptr<const tunnel::Credentials> credentials = {};
  std::map<keys::PublicKey, std::string> peers = {};
  std::optional<gid_t> socket_group = {};

  // The daemon fills these in, and carries them over a reload.
  std::shared_ptr<net::Destination> destination = {};
  std::shared_ptr<TunnelState> state = {};
};

using Tunnels = std::vector<std::shared_ptr<const Tunnel>>;

struct Settings {
  DaemonConfig daemon;
  std::vector<Tunnel> tunnels;
  std::vector<std::string> warnings;
};

// Both throw Failure::kUsage. The first stops reading as soon as the file is too large.
SecretBytes read_config(const std::string& path);
Settings load_settings(const std::string& path);

}  // namespace gcmcrypt::daemon
