// A configuration with its keys loaded: all that `gcmcryptd check` checks.
#pragma once

#include <map>

#include "daemon/config/config.h"
#include "daemon/config/files.h"
#include "net/destination.h"

namespace gcmcrypt::daemon {

class TunnelState;

// Each key's name, which may be empty.
using Peers = std::map<keys::PublicKey, std::string>;

// Never changed once in use: a reload makes new ones.
struct Tunnel {
  bool has_key(const tunnel::KeyId& key) const { return key_names.contains(key); }
  // True for whoever holds a shared key.
  bool has_peer(const tunnel::Parties& identity) const {
    return !identity.peer || peers->contains(*identity.peer);
  }
  // The peer's name, else its key, else nothing. Not yet safe to print.
  std::string peer_name(const tunnel::Parties& identity) const;
  // One of our keys, without its secret: the public key, or "shared:" and a fingerprint. Else nothing.
  std::string key_name(const tunnel::KeyId& key) const;

  TunnelConfig config;
  std::shared_ptr<const tunnel::Credentials> credentials = {};
  std::map<tunnel::KeyId, std::string> key_names = {};
  std::shared_ptr<const Peers> peers = std::make_shared<const Peers>();  // tunnels may share one
  std::vector<keys::PublicKey> servers = {};  // of a client or agent with a secret key, in the listed order
  std::optional<gid_t> socket_group = {};

  // The daemon fills these in, and carries them over a reload.
  std::shared_ptr<net::Destination> destination = {};  // of `connect`
  std::shared_ptr<net::Destination> relays = {};
  std::shared_ptr<TunnelState> state = {};
};

using Tunnels = std::vector<std::shared_ptr<const Tunnel>>;

struct Settings {
  DaemonConfig daemon;
  std::vector<Tunnel> tunnels;
  std::vector<std::string> warnings;
};

// Where the configuration is: in the assignments if there are any, and otherwise in the file.
struct ConfigSource {
  // Safe to print.
  std::string name() const;

  std::string path;
  std::vector<Assignment> assignments = {};
};

// Both throw Failure::kUsage for any mistake. Any thread may call them.
Config load_config(const ConfigSource& source, Files& files);
Settings load_settings(const ConfigSource& source, Files& files);

}  // namespace gcmcrypt::daemon
