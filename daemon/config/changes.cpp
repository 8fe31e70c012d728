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

}  // namespace

Lines describe_peer_changes(const Tunnels& before, const std::vector<Tunnel>& after) {
  const Peers none;
  std::map<std::string, std::pair<const Peers*, const Peers*>> by_tunnel;
  for (const auto& tunnel : before) by_tunnel[tunnel->config.name] = {&tunnel->peers, &none};
  for (const Tunnel& tunnel : after)
    by_tunnel.try_emplace(tunnel.config.name, &none, &none).first->second.second = &tunnel.peers;

  Lines lines;
  Comparer comparer;
  for (const auto& [tunnel, peers] : by_tunnel) {
    comparer.name_those_only_in(*peers.second, *peers.first, printable(tunnel) + ": added", lines);
    comparer.name_those_only_in(*peers.first, *peers.second, printable(tunnel) + ": removed", lines);
  }
  return lines;
}

Lines describe_tunnel(const Tunnel& tunnel) {
  const TunnelConfig& config = tunnel.config;
  const std::string subject = printable(config.name) + ": ";
  Lines lines;
  if (config.mode == TunnelMode::kAgent)
    lines.push_back(subject + "publishing " + text_of(config.connect) + " at " + text_of(config.relays));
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
  if (config.proxy) lines.push_back(subject + "dialling through " + config.proxy->text());
  const auto& own = tunnel.credentials->keys;
  lines.push_back(subject + "service \"" + printable(config.service) +
                  (own.size() == 1 ? "\", key " : "\", keys ") +
                  joined(own, ", ", [&](const tunnel::TunnelKey& key) { return tunnel.key_name(key.id()); }));
  return lines;
}

}  // namespace gcmcrypt::daemon
