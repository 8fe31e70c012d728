// A configuration with its keys loaded: all that `gcmcryptd check` checks.
#pragma once

#include <map>

#include "daemon/config/config.h"
#include "daemon/config/device_names.h"
#include "daemon/config/files.h"
#include "net/destination.h"

namespace gcmcrypt::daemon {

class TunnelState;

// Of a client or agent. Each may cost a new connection a handshake.
inline constexpr size_t kMostServerKeys = 16;

// Never changed once in use: a reload makes new ones.
struct Tunnel {
  bool has_key(const tunnel::KeyId& key) const { return key_names.contains(key); }
  // Why that peer is not admitted from there just now, or nothing. Whoever holds a shared key is.
  std::string_view refusal(const tunnel::Parties& parties, const net::Address& from) const {
    return parties.peer ? peers.refusal(*parties.peer, from) : "";
  }
  // The keys of a client's or agent's servers that are worth trying, in the listed order.
  std::vector<keys::PublicKey> current_servers() const;
  // The peer's name, else its key, else nothing. Not yet safe to print.
  std::string peer_name(const tunnel::Parties& parties) const;
  // One of our keys, without its secret: the public key, or "shared:" and a fingerprint. Else nothing.
  std::string key_name(const tunnel::KeyId& key) const;

  TunnelConfig config;
  std::shared_ptr<const tunnel::Credentials> credentials = {};
  std::map<tunnel::KeyId, std::string> key_names = {};
  Peers peers = {};
  DeviceNames devices = {};                   // with `socks`
  std::vector<keys::PublicKey> servers = {};  // of a client or agent with a secret key, in the listed order
  std::optional<gid_t> socket_group = {};
  std::shared_ptr<const net::Proxy> proxy = {};  // with its credentials

  // The daemon fills these in, and carries them over a reload.
  std::shared_ptr<net::Destination> destination = {};  // of `connect`
  std::shared_ptr<net::Destination> relays = {};
  std::map<uint16_t, std::shared_ptr<net::Destination>> ports = {};
  std::shared_ptr<TunnelState> state = {};
  uint64_t edition = 1;  // rises with each reload that changes the terms of its links
};

using Tunnels = std::vector<std::shared_ptr<const Tunnel>>;

struct Settings {
  DaemonConfig daemon;
  std::vector<Tunnel> tunnels;
  std::vector<std::string> warnings;
  size_t unusable_keys = 0;  // as in Warnings
};

// Where the configuration is: in the assignments if there are any, and otherwise in the file.
struct ConfigSource {
  // Safe to print.
  std::string name() const;

  std::string path;
  std::vector<Assignment> assignments = {};
};

// The path of a file, or of "credential:NAME".
std::string path_of(const std::string& source);

// All throw Failure::kUsage for any mistake. Any thread may call them.
Config load_config(const ConfigSource& source, Files& files);
Settings load_settings(Config config, Files& files);
inline Settings load_settings(const ConfigSource& source, Files& files) {
  return load_settings(load_config(source, files), files);
}

}  // namespace gcmcrypt::daemon
