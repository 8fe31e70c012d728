#include "daemon/config/settings.h"

#include <grp.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "daemon/systemd.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::Mode;
using tunnel::Role;
using tunnel::TunnelKey;

keys::KeyFile read_key_file(const std::string& source) {
  if (!source.starts_with(kCredentialPrefix)) return keys::KeyFile::read(source);
  const std::string name = source.substr(kCredentialPrefix.size());
  if (name.empty() || name.find('/') != std::string::npos) {
    throw Error(Failure::kUsage, printable(source) + ": a credential has a name, not a path");
  }
  const auto directory = credentials_directory();
  if (!directory) {
    throw Error(Failure::kUsage, printable(source) + ": CREDENTIALS_DIRECTORY is not set",
                "systemd sets it for a unit that has LoadCredential=");
  }
  return keys::KeyFile::read(join_path(*directory, name));
}

std::vector<TunnelKey> load_keys(const TunnelConfig& config, std::vector<std::string>& warnings) {
  std::vector<TunnelKey> loaded;
  for (const auto& source : config.keys) {
    at(source.where, [&] {
      const keys::KeyFile file = read_key_file(source.value);
      if (file.is_locked()) {
        throw Error(Failure::kUsage,
                    file.name + ": the key file is encrypted, and the daemon cannot ask for its passphrase",
                    "give the daemon a copy from gcmcrypt decrypt");
      }
      const keys::SecretKeys found = keys::parse_secret_keys(file);
      if (config.role == Role::kClient && !found.secret.empty() && !found.shared.empty()) {
        throw Error(Failure::kUsage,
                    file.name + ": it has both secret and shared keys, and a client uses only one",
                    "keep each kind in a file of its own");
      }
      for (const auto& key : found.secret) loaded.emplace_back(key);
      for (const auto& key : found.shared) loaded.emplace_back(key);
      if (file.is_readable_by_anyone())
        warnings.push_back(file.name + ": any user can read this secret key; chmod o-r it");
    });
  }
  return loaded;
}

std::map<keys::PublicKey, std::string> load_peers(const TunnelConfig& config) {
  std::vector<keys::NamedKey> listed = config.peers.value_or(std::vector<keys::NamedKey>());
  if (config.peers_file) {
    const auto& source = *config.peers_file;
    const auto more = at(source.where, [&] { return keys::parse_public_keys(read_key_file(source.value)); });
    listed.insert(listed.end(), more.begin(), more.end());
  }
  std::map<keys::PublicKey, std::string> peers;
  for (const keys::NamedKey& peer : listed) {
    if (std::string& name = peers[peer.key]; name.empty()) name = peer.name;
  }
  return peers;
}

gid_t find_group(const Located<std::string>& name) {
  if (const group* found = getgrnam(name.value.c_str())) return found->gr_gid;
  if (const auto number = parse_integer<gid_t>(name.value)) return *number;
  throw Error(Failure::kUsage, name.where + ": there is no group \"" + printable(name.value) + "\"");
}

std::string about(const TunnelConfig& config) {
  return config.where + ": tunnel \"" + printable(config.name) + "\" ";
}

Tunnel load_tunnel(const TunnelConfig& config, std::vector<std::string>& warnings) {
  Tunnel tunnel{config};
  tunnel::Credentials credentials{load_keys(config, warnings), std::nullopt, config.service};
  tunnel.peers = load_peers(config);
  if (config.socket_group) tunnel.socket_group = find_group(*config.socket_group);

  const auto secret_keys =
      static_cast<size_t>(std::count_if(credentials.keys.begin(), credentials.keys.end(),
                                        [](const TunnelKey& key) { return key.mode() == Mode::kPublic; }));
  const bool lists_peers = config.peers || config.peers_file;
  if (secret_keys != 0 && !lists_peers) {
    throw Error(Failure::kUsage, about(config) + "has a secret key, but neither peers nor peers_file",
                "list the other end's public key, which gcmcrypt pubkey prints");
  }
  if (secret_keys == 0 && lists_peers) {
    throw Error(Failure::kUsage,
                about(config) + "lists peers, but its key is a shared one, which admits whoever holds it",
                "remove the peers, or use a secret key from gcmcrypt keygen");
  }
  if (config.role == Role::kClient && credentials.keys.front().mode() == Mode::kPublic) {
    if (tunnel.peers.size() != 1) {
      throw Error(Failure::kUsage, about(config) + "is a client, so it needs exactly one peer: its server",
                  "it has " + counted(tunnel.peers.size(), "peer"));
    }
    credentials.server = tunnel.peers.begin()->first;
  } else if (config.role == Role::kClient && lists_peers) {
    warnings.push_back(about(config) +
                       "uses its first key, a shared one, so its server is not checked against peers");
  }
  if (config.role == Role::kServer && secret_keys != 0 && secret_keys != credentials.keys.size()) {
    warnings.push_back(about(config) +
                       "also has a shared key: whoever holds that gets in without being listed");
  }
  tunnel.credentials = std::make_shared<const tunnel::Credentials>(std::move(credentials));
  return tunnel;
}

// Whoever is on the path could divert a connection from one such server to the other.
void check_services(const std::vector<Tunnel>& tunnels) {
  std::map<std::pair<tunnel::KeyId, std::string>, const TunnelConfig*> servers;
  for (const Tunnel& tunnel : tunnels) {
    if (tunnel.config.role != Role::kServer) continue;
    for (const TunnelKey& key : tunnel.credentials->keys) {
      const TunnelConfig& first =
          *servers.try_emplace({key.id(), tunnel.config.service}, &tunnel.config).first->second;
      if (first.connect == tunnel.config.connect) continue;
      throw Error(Failure::kUsage,
                  about(tunnel.config) + "shares a key and a service with \"" + printable(first.name) +
                      "\", so a connection could be diverted from one to the other",
                  "give each its own service = \"NAME\", at both ends");
    }
  }
}

}  // namespace

bool Tunnel::has_key(const tunnel::KeyId& key) const {
  return std::any_of(credentials->keys.begin(), credentials->keys.end(),
                     [&](const TunnelKey& own) { return own.id() == key; });
}

std::string Tunnel::peer_name(const tunnel::Identity& identity) const {
  if (!identity.peer) return {};
  const auto found = peers.find(*identity.peer);
  return found != peers.end() && !found->second.empty() ? found->second : keys::to_text(*identity.peer);
}

SecretBytes read_config(const std::string& path) try {
  return File::open(path).read_past(kMaxConfigSize);
} catch (const Error& error) {
  throw Error(Failure::kUsage, error.what(), "name the configuration with -c FILE");
}

Settings load_settings(const std::string& path) {
  const Config config = parse_config(read_config(path), path);
  Settings settings{config.daemon, {}, {}};
  if (const auto directory = runtime_directory(); directory && !settings.daemon.control) {
    const std::string where = "RUNTIME_DIRECTORY";
    settings.daemon.control = {
        at(where, [&] { return net::parse_endpoint("unix:" + join_path(*directory, "control")); }), where};
  }
  for (const TunnelConfig& tunnel : config.tunnels)
    settings.tunnels.push_back(load_tunnel(tunnel, settings.warnings));
  check_services(settings.tunnels);
  return settings;
}

}  // namespace gcmcrypt::daemon
