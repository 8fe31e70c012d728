#include "daemon/config/changes.h"

#include <algorithm>

#include "base/text.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMostNamed = 20;

// Compares two files once, however many tunnels name them.
class Comparer {
 public:
  void name_those_only_in(const Peers& peers, const Peers& others, const std::string& verb, Lines& lines) {
    size_t count = 0;
    size_t named = 0;
    for (const PeerList* list : peers.lists()) {
      const std::vector<keys::PublicKey>& keys = only_in(*list, *others.filed);
      count += keys.size();
      for (const keys::PublicKey& key : others.own->order) count -= list->peers.count(key);
      for (auto key = keys.begin(); key != keys.end() && named < kMostNamed; ++key) {
        if (others.own->peers.contains(*key)) continue;
        const std::string name = printable(list->peers.at(*key).name);
        lines.push_back(verb + " peer " +
                        (name.empty() ? keys::to_text(*key) : name + " (" + keys::to_text(*key) + ")"));
        ++named;
      }
    }
    if (count > named) lines.push_back(verb + " " + counted(count - named, "more peer"));
  }

 private:
  const std::vector<keys::PublicKey>& only_in(const PeerList& list, const PeerList& other) {
    const auto [entry, is_new] = differences_.try_emplace({&list, other.peers.empty() ? nullptr : &other});
    const auto is_missing = [&](const keys::PublicKey& key) { return !other.peers.contains(key); };
    if (is_new) std::ranges::copy_if(list.order, std::back_inserter(entry->second), is_missing);
    return entry->second;
  }

  std::map<std::pair<const PeerList*, const PeerList*>, std::vector<keys::PublicKey>> differences_;
};

std::string text_of(const std::vector<net::Endpoint>& endpoints) {
  return joined(endpoints, ", ", [](const net::Endpoint& endpoint) { return endpoint.text(); });
}

// The settings that differ. `keys` does when a file's content has changed, too.
Lines changed_settings(const Tunnel& old, const Tunnel& now) {
  Lines changed;
  const auto add = [&](std::string_view key) {
    if (std::ranges::count(changed, key) == 0) changed.emplace_back(key);
  };
  for (const auto& [one, other] : {std::pair(&now, &old), std::pair(&old, &now)}) {
    for (const auto& setting : one->config.hashes) {
      if (std::ranges::count(other->config.hashes, setting) == 0) add(setting.first);
    }
  }
  const auto id = &tunnel::TunnelKey::id;
  if (!std::ranges::equal(old.credentials->keys, now.credentials->keys, {}, id, id)) add("keys");
  return changed;
}

}  // namespace

Lines describe_changes(const Tunnels& before, const std::vector<Tunnel>& after) {
  std::map<std::string, std::pair<const Tunnel*, const Tunnel*>> by_name;
  for (const auto& tunnel : before) by_name[tunnel->config.name].first = tunnel.get();
  for (const Tunnel& tunnel : after) by_name[tunnel.config.name].second = &tunnel;

  Lines lines;
  Comparer comparer;
  const Peers none;
  for (const auto& [name, tunnels] : by_name) {
    const auto [old, now] = tunnels;
    const std::string subject = printable(name) + ": ";
    if (old == nullptr || now == nullptr) {
      lines.push_back(subject + (old == nullptr ? "added tunnel" : "removed tunnel"));
    } else if (const Lines changed = changed_settings(*old, *now); !changed.empty()) {
      lines.push_back(subject + "changed " + joined(changed, ", ", std::identity()));
    }
    const Peers& old_peers = old != nullptr ? old->peers : none;
    const Peers& new_peers = now != nullptr ? now->peers : none;
    comparer.name_those_only_in(new_peers, old_peers, subject + "added", lines);
    comparer.name_those_only_in(old_peers, new_peers, subject + "removed", lines);
  }
  return lines;
}

Lines describe_cut_off(const Aborted& aborted) {
  Lines lines;
  for (const auto& [tunnel, peers] : aborted.revoked_peers) {
    const std::string subject = printable(tunnel) + ": cut off ";
    auto peer = peers.begin();
    for (size_t named = 0; peer != peers.end() && named < kMostNamed; ++named)
      lines.push_back(subject + printable(*peer++));
    if (peer != peers.end()) lines.push_back(subject + counted(peers.size() - kMostNamed, "more peer"));
  }
  return lines;
}

Lines describe_tunnel(const Tunnel& tunnel) {
  const TunnelConfig& config = tunnel.config;
  const std::string subject = printable(config.name) + ": ";
  Lines lines;
  const auto publish = [&](const std::string& what) {
    lines.push_back(subject + "publishing " + what + " at " + text_of(config.relays));
  };
  if (config.mode == TunnelMode::kAgent && !config.connect.empty()) publish(text_of(config.connect));
  for (const auto& [port, targets] : config.ports)
    publish(text_of(targets) + " as port " + std::to_string(port));
  for (const auto& listen : config.listen) {
    if (config.mode == TunnelMode::kRelay) {
      lines.push_back(subject + "accepting agents on " + listen.value.text());
    } else {
      lines.push_back(subject + (config.initiates() ? "encrypting " : "decrypting ") + listen.value.text() +
                      " to " + text_of(config.connect));
    }
  }
  for (const auto& expose : config.expose)
    lines.push_back(subject + "exposing them on " + expose.value.text());
  for (const auto& socks : config.socks)
    lines.push_back(subject + "reaching them by name, with SOCKS5 on " + socks.value.text());
  if (config.proxy) lines.push_back(subject + "dialling through " + config.proxy->text());
  const auto& own = tunnel.credentials->keys;
  lines.push_back(subject + "service \"" + printable(config.service) +
                  (own.size() == 1 ? "\", key " : "\", keys ") +
                  joined(own, ", ", [&](const tunnel::TunnelKey& key) { return tunnel.key_name(key.id()); }));
  return lines;
}

}  // namespace gcmcrypt::daemon
