#include "daemon/config/settings.h"

#include <grp.h>

#include <algorithm>
#include <mutex>

#include "base/path.h"
#include "base/text.h"
#include "daemon/systemd.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::Mode;
using tunnel::TunnelKey;

gid_t find_group(const Located<std::string>& name) {
  static std::mutex getgrnam_result;
  const std::lock_guard lock(getgrnam_result);
  if (const group* found = getgrnam(name.value.c_str())) return found->gr_gid;
  if (const auto number = parse_integer<gid_t>(name.value)) return *number;
  throw Error(Failure::kUsage, name.where + ": there is no group \"" + printable(name.value) + "\"");
}

std::string about(const TunnelConfig& config) {
  return config.where + ": tunnel \"" + printable(config.name) + "\" ";
}

// Parses each file once, however many tunnels name it and however they spell its path.
class Loader {
 public:
  Loader(Files& files, Warnings& warnings) : files_(files), warnings_(warnings) {}

  Tunnel load(TunnelConfig parsed) {
    Tunnel tunnel{std::move(parsed)};
    const TunnelConfig& config = tunnel.config;
    tunnel::Credentials credentials;
    credentials.service = config.service;
    for (const auto& source : config.keys)
      at(source.where, [&] { add_keys(source.value, tunnel, credentials.keys); });
    tunnel.peers = peers_of(config);
    if (config.socket_group) tunnel.socket_group = find_group(*config.socket_group);
    check_keys_suit_peers(tunnel, credentials.keys);
    if (config.proxy) tunnel.proxy = proxy_of(config);
    if (!config.socks.empty()) {
      if (std::ranges::count(credentials.keys, Mode::kShared, &TunnelKey::mode) != 0) {
        throw Error(Failure::kUsage,
                    about(config) + "has socks and a shared key, whose holders have no names",
                    "give each end a secret key from gcmcrypt keygen");
      }
      tunnel.devices = DeviceNames(config.name, tunnel.peers, name_indexes_, config.where, warnings_);
    }
    const bool has_shared_key = credentials.keys.front().mode() == Mode::kShared;
    if (config.mode == TunnelMode::kAgent && config.resume_timeout != tunnel::Duration() && has_shared_key) {
      throw Error(Failure::kUsage,
                  about(config) +
                      "cannot resume with a shared key, since its relay could not tell it from another agent",
                  "give each end a secret key from gcmcrypt keygen, or remove resume_timeout");
    }
    if (config.initiates() && credentials.keys.front().mode() == Mode::kPublic) {
      for (const PeerList* list : tunnel.peers.lists())
        tunnel.servers.insert(tunnel.servers.end(), list->order.begin(), list->order.end());
    }
    tunnel.credentials = std::make_shared<const tunnel::Credentials>(std::move(credentials));
    return tunnel;
  }

 private:
  std::shared_ptr<const net::Proxy> proxy_of(const TunnelConfig& config) {
    auto proxy = std::make_shared<net::Proxy>(*config.proxy);
    if (const auto& source = config.proxy_credentials) {
      proxy->credentials = at(source->where, [&] {
        return net::parse_proxy_credentials(files_.key_file(path_of(source->value)).content);
      });
    }
    return proxy;
  }

  const keys::SecretKeys& secret_keys_in(const keys::KeyFile& file) {
    if (const auto found = key_files_.find(FileId(file.status)); found != key_files_.end())
      return found->second;
    if (file.is_locked()) {
      throw Error(Failure::kUsage,
                  file.name + ": the key file is encrypted, and the daemon cannot ask for its passphrase",
                  "give the daemon a copy from gcmcrypt decrypt");
    }
    if (file.is_readable_by_anyone())
      warnings_.lines.push_back(file.name + ": any user can read this secret key; chmod o-r it");
    return key_files_[FileId(file.status)] = keys::parse_secret_keys(file, &warnings_.lines);
  }

  void add_keys(const std::string& source, Tunnel& tunnel, std::vector<TunnelKey>& loaded) {
    const keys::KeyFile& file = files_.key_file(path_of(source));
    const keys::SecretKeys& found = secret_keys_in(file);
    if (tunnel.config.initiates() && !found.secret.empty() && !found.shared.empty()) {
      throw Error(Failure::kUsage,
                  file.name + ": it has both secret and shared keys, and a client uses only one",
                  "keep each kind in a file of its own");
    }
    for (const auto& key : found.secret)
      tunnel.key_names[loaded.emplace_back(key).id()] = keys::to_text(key.public_key());
    for (const auto& key : found.shared) {
      const tunnel::KeyId& id = loaded.emplace_back(key).id();
      tunnel.key_names[id] = "shared:" + to_hex(ByteView(id).first(4));
    }
  }

  std::shared_ptr<const PeerList> peers_in(const keys::KeyFile& file) {
    std::shared_ptr<PeerList>& list = peers_files_[FileId(file.status)];
    if (list) return list;
    list = std::make_shared<PeerList>();
    list->add(keys::parse_public_keys(file, &warnings_.lines), file.name, warnings_);
    return list;
  }

  Peers peers_of(const TunnelConfig& config) {
    Peers peers;
    const auto file = [&] { return &files_.key_file(path_of(config.peers_file->value)); };
    if (config.peers_file) peers.filed = at(config.peers_file->where, [&] { return peers_in(*file()); });
    if (!config.peers) return peers;
    const auto own = std::make_shared<PeerList>();
    own->add(*config.peers, config.where, warnings_);
    // Only a key that stands in both, which draws a warning, costs the tunnel a copy of the file.
    if (std::ranges::any_of(own->order, [&](const auto& key) { return peers.find(key) != nullptr; })) {
      own->add(keys::parse_public_keys(*file()), config.where, warnings_);
      peers = {};
    }
    peers.own = own;
    return peers;
  }

  void check_keys_suit_peers(const Tunnel& tunnel, const std::vector<TunnelKey>& own) {
    const TunnelConfig& config = tunnel.config;
    const auto is_secret = [](const TunnelKey& key) { return key.mode() == Mode::kPublic; };
    const bool has_secret_key = std::ranges::any_of(own, is_secret);
    const bool lists_peers = config.peers || config.peers_file;
    if (has_secret_key && !lists_peers) {
      throw Error(Failure::kUsage, about(config) + "has a secret key, but neither peers nor peers_file",
                  "list the other end's public key, which gcmcrypt pubkey prints");
    }
    if (!has_secret_key && lists_peers) {
      throw Error(Failure::kUsage,
                  about(config) + "lists peers, but its key is a shared one, which admits whoever holds it",
                  "remove the peers, or use a secret key from gcmcrypt keygen");
    }
    if (!has_secret_key) return;
    if (!config.initiates()) {
      if (!std::ranges::all_of(own, is_secret)) {
        warnings_.lines.push_back(about(config) +
                                  "also has a shared key: whoever holds that gets in without being listed");
      } else if (tunnel.peers.size() == 0) {
        warnings_.lines.push_back(about(config) + "has an empty list of peers, so it admits nobody");
      }
    } else if (!is_secret(own.front())) {
      warnings_.lines.push_back(
          about(config) + "uses its first key, a shared one, so its server is not checked against peers");
    } else if (tunnel.peers.size() == 0 || tunnel.peers.size() > kMostServerKeys) {
      throw Error(Failure::kUsage,
                  about(config) + "needs from 1 to 16 peers: the keys of its " +
                      (config.mode == TunnelMode::kAgent ? "relays" : "servers"),
                  "it has " + counted(tunnel.peers.size(), "peer"));
    }
  }

  Files& files_;
  Warnings& warnings_;
  std::map<FileId, keys::SecretKeys> key_files_;
  std::map<FileId, std::shared_ptr<PeerList>> peers_files_;
  DeviceNames::Indexes name_indexes_;
};

bool serve_the_same(const TunnelConfig& a, const TunnelConfig& b) {
  return a.mode == TunnelMode::kServer && std::ranges::is_permutation(a.connect, b.connect);
}

// Whoever is on the path could divert a connection from one such server, or relay, to the other.
void check_services(const std::vector<Tunnel>& tunnels) {
  std::map<std::tuple<tunnel::KeyId, std::string, TunnelMode>, const TunnelConfig*> servers;
  for (const Tunnel& tunnel : tunnels) {
    const TunnelConfig& config = tunnel.config;
    if (config.initiates()) continue;
    for (const TunnelKey& key : tunnel.credentials->keys) {
      const TunnelConfig& first =
          *servers.try_emplace({key.id(), config.service, config.mode}, &config).first->second;
      if (&first == &config || serve_the_same(first, config)) continue;
      throw Error(Failure::kUsage,
                  about(config) + "shares a key and a service with \"" + printable(first.name) +
                      "\", so a connection could be diverted from one to the other",
                  "give each its own service = \"NAME\", at both ends");
    }
  }
}

}  // namespace

std::string path_of(const std::string& source) {
  if (!source.starts_with(kCredentialPrefix)) return source;
  const std::string name = source.substr(kCredentialPrefix.size());
  if (name.empty() || name.find('/') != std::string::npos) {
    throw Error(Failure::kUsage, printable(source) + ": a credential has a name, not a path");
  }
  const auto directory = credentials_directory();
  if (!directory) {
    throw Error(Failure::kUsage, printable(source) + ": CREDENTIALS_DIRECTORY is not set",
                "systemd sets it for a unit that has LoadCredential=");
  }
  return join_path(*directory, name);
}

std::vector<keys::PublicKey> Tunnel::current_servers() const {
  std::vector<keys::PublicKey> current = servers;
  std::erase_if(current, [&](const auto& key) { return !peers.find(key)->is_current(time(nullptr)); });
  // With none, a handshake still needs a key, and its failure then names the cause.
  return current.empty() ? servers : current;
}

std::string Tunnel::peer_name(const tunnel::Parties& parties) const {
  if (!parties.peer) return {};
  const Peer* peer = peers.find(*parties.peer);
  return peer != nullptr && !peer->name.empty() ? peer->name : keys::to_text(*parties.peer);
}

std::string Tunnel::key_name(const tunnel::KeyId& key) const {
  const auto found = key_names.find(key);
  return found != key_names.end() ? found->second : "";
}

std::string ConfigSource::name() const {
  return assignments.empty() ? printable(path) : std::string(kCommandLine);
}

Config load_config(const ConfigSource& source, Files& files) {
  const Includer includer = std::bind_front(&Files::configs, &files);
  Config config = source.assignments.empty() ? parse_config(files.config(source.path), source.path, includer)
                                             : parse_config(source.assignments, includer);
  if (const auto directory = runtime_directory(); directory && !config.daemon.control) {
    const std::string where = "RUNTIME_DIRECTORY";
    config.daemon.control = {
        at(where, [&] { return net::parse_endpoint("unix:" + join_path(*directory, "control")); }), where};
  }
  return config;
}

Settings load_settings(Config config, Files& files) {
  Warnings warnings;
  Loader loader(files, warnings);
  std::vector<Tunnel> tunnels;
  tunnels.reserve(config.tunnels.size());
  for (TunnelConfig& tunnel : config.tunnels) tunnels.push_back(loader.load(std::move(tunnel)));
  check_services(tunnels);
  return {config.daemon, std::move(tunnels), std::move(warnings.lines), warnings.unusable_keys};
}

}  // namespace gcmcrypt::daemon
