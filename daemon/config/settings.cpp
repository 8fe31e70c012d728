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

// Each may cost a new connection a handshake.
constexpr size_t kMostServerKeys = 16;
constexpr size_t kMostRepeatsNamed = 10;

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
  Loader(Files& files, std::vector<std::string>& warnings) : files_(files), warnings_(warnings) {}

  Tunnel load(const TunnelConfig& config) {
    Tunnel tunnel{config};
    tunnel::Credentials credentials;
    credentials.service = config.service;
    for (const auto& source : config.keys)
      at(source.where, [&] { add_keys(source.value, tunnel, credentials.keys); });
    const std::vector<keys::PublicKey> listed = add_peers(tunnel);
    if (config.socket_group) tunnel.socket_group = find_group(*config.socket_group);
    check_keys_suit_peers(tunnel, credentials.keys);
    if (config.initiates() && credentials.keys.front().mode() == Mode::kPublic) {
      tunnel.servers = listed;
    }
    tunnel.credentials = std::make_shared<const tunnel::Credentials>(std::move(credentials));
    return tunnel;
  }

 private:
  // `first` is in the listed order, and stops after the most that a client may have.
  struct PeerList {
    std::shared_ptr<Peers> peers = std::make_shared<Peers>();
    std::vector<keys::PublicKey> first = {};
  };

  const keys::SecretKeys& secret_keys_in(const keys::KeyFile& file) {
    if (const auto found = key_files_.find(FileId(file.status)); found != key_files_.end())
      return found->second;
    if (file.is_locked()) {
      throw Error(Failure::kUsage,
                  file.name + ": the key file is encrypted, and the daemon cannot ask for its passphrase",
                  "give the daemon a copy from gcmcrypt decrypt");
    }
    if (file.is_readable_by_anyone())
      warnings_.push_back(file.name + ": any user can read this secret key; chmod o-r it");
    return key_files_[FileId(file.status)] = keys::parse_secret_keys(file, &warnings_);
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

  // Removing one line of a repeated key revokes nobody, so each repeat draws a warning.
  void add_to(PeerList& list, const std::vector<keys::NamedKey>& listed, const std::string& where) {
    size_t repeats = 0;
    for (const keys::NamedKey& peer : listed) {
      const auto [entry, is_new] = list.peers->try_emplace(peer.key, peer.name);
      if (is_new && list.first.size() < kMostServerKeys) list.first.push_back(peer.key);
      if (!is_new && ++repeats <= kMostRepeatsNamed) {
        warnings_.push_back(where + ": " + keys::to_text(peer.key) + " is listed twice" +
                            (entry->second.empty() ? "" : ", also as " + printable(entry->second)));
      }
      if (entry->second.empty()) entry->second = peer.name;
    }
    if (repeats > kMostRepeatsNamed)
      warnings_.push_back(where + ": " + counted(repeats - kMostRepeatsNamed, "more key") + " listed twice");
  }

  const PeerList& peers_in(const std::string& source) {
    const keys::KeyFile& file = files_.key_file(path_of(source));
    const auto [entry, is_new] = peers_files_.try_emplace(FileId(file.status));
    if (is_new) add_to(entry->second, keys::parse_public_keys(file, &warnings_), file.name);
    return entry->second;
  }

  // Returns the first of them, in the listed order.
  std::vector<keys::PublicKey> add_peers(Tunnel& tunnel) {
    const TunnelConfig& config = tunnel.config;
    PeerList filed;
    if (const auto& source = config.peers_file)
      filed = at(source->where, [&] { return peers_in(source->value); });
    tunnel.peers = filed.peers;
    if (!config.peers || config.peers->empty()) return filed.first;

    PeerList all;
    add_to(all, *config.peers, config.where);
    std::ranges::copy_if(filed.first, std::back_inserter(all.first),
                         [&](const auto& key) { return !all.peers->contains(key); });
    std::vector<keys::NamedKey> more;
    for (const auto& [key, name] : *filed.peers) more.push_back({key, name});
    PeerList merged{all.peers};
    add_to(merged, more, config.where);
    tunnel.peers = merged.peers;
    return all.first;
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
        warnings_.push_back(about(config) +
                            "also has a shared key: whoever holds that gets in without being listed");
      } else if (tunnel.peers->empty()) {
        warnings_.push_back(about(config) + "has an empty list of peers, so it admits nobody");
      }
    } else if (!is_secret(own.front())) {
      warnings_.push_back(about(config) +
                          "uses its first key, a shared one, so its server is not checked against peers");
    } else if (tunnel.peers->empty() || tunnel.peers->size() > kMostServerKeys) {
      throw Error(Failure::kUsage,
                  about(config) + "needs from 1 to 16 peers: the keys of its " +
                      (config.mode == TunnelMode::kAgent ? "relays" : "servers"),
                  "it has " + counted(tunnel.peers->size(), "peer"));
    }
  }

  Files& files_;
  std::vector<std::string>& warnings_;
  std::map<FileId, keys::SecretKeys> key_files_;
  std::map<FileId, PeerList> peers_files_;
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

std::string Tunnel::peer_name(const tunnel::Parties& identity) const {
  if (!identity.peer) return {};
  const auto found = peers->find(*identity.peer);
  return found != peers->end() && !found->second.empty() ? found->second : keys::to_text(*identity.peer);
}

std::string Tunnel::key_name(const tunnel::KeyId& key) const {
  const auto found = key_names.find(key);
  return found != key_names.end() ? found->second : "";
}

std::string ConfigSource::name() const {
  return assignments.empty() ? printable(path) : std::string(kCommandLine);
}

Config load_config(const ConfigSource& source, Files& files) {
  Config config = source.assignments.empty() ? parse_config(files.config(source.path), source.path)
                                             : parse_config(source.assignments);
  if (const auto directory = runtime_directory(); directory && !config.daemon.control) {
    const std::string where = "RUNTIME_DIRECTORY";
    config.daemon.control = {
        at(where, [&] { return net::parse_endpoint("unix:" + join_path(*directory, "control")); }), where};
  }
  return config;
}

Settings load_settings(const ConfigSource& source, Files& files) {
  const Config config = load_config(source, files);
  Settings settings{config.daemon, {}, {}};
  Loader loader(files, settings.warnings);
  for (const TunnelConfig& tunnel : config.tunnels) settings.tunnels.push_back(loader.load(tunnel));
  check_services(settings.tunnels);
  return settings;
}

}  // namespace gcmcrypt::daemon
