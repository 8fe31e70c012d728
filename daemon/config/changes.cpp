#include "daemon/config/changes.h"

#include <algorithm>

#include "base/text.h"
#include "keys/key_text.h"

namespace gcmcrypt::daemon {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kMostNamed = 20;

void name_those_only_in(const Peers& peers, const Peers& others, const std::string& verb, Lines& lines) {
  size_t count = 0;
  for (const auto& [key, name] : peers) {
    if (others.contains(key) || ++count > kMostNamed) continue;
    lines.push_back(verb + " peer " +
                    (name.empty() ? keys::to_text(key) : printable(name) + " (" + keys::to_text(key) + ")"));
  }
  if (count > kMostNamed) lines.push_back(verb + " " + counted(count - kMostNamed, "more peer"));
}

std::string text_of(const std::vector<net::Endpoint>& endpoints) {
  return joined(endpoints, ", ", [](const net::Endpoint& endpoint) { return endpoint.text(); });
}

}  // namespace

Lines describe_peer_changes(const Tunnels& before, const std::vector<Tunnel>& after) {
  using Change = std::pair<const Peers*, const Peers*>;
  static const Peers kNone;
  std::map<std::string, Change> by_tunnel;
  for (const auto& tunnel : before) by_tunnel[tunnel->config.name] = {tunnel->peers.get(), &kNone};
  for (const Tunnel& tunnel : after)
    by_tunnel.try_emplace(tunnel.config.name, &kNone, &kNone).first->second.second = tunnel.peers.get();

  Lines lines;
  std::map<Change, Lines> described;  // tunnels may share a long list
  for (const auto& [tunnel, change] : by_tunnel) {
    const auto [entry, is_new] = described.try_emplace(change);
    if (is_new) {
      name_those_only_in(*change.second, *change.first, "added", entry->second);
      name_those_only_in(*change.first, *change.second, "removed", entry->second);
    }
    for (const std::string& line : entry->second) lines.push_back(printable(tunnel) + ": " + line);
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
  const auto& own = tunnel.credentials->keys;
  lines.push_back(subject + "service \"" + printable(config.service) +
                  (own.size() == 1 ? "\", key " : "\", keys ") +
                  joined(own, ", ", [&](const tunnel::TunnelKey& key) { return tunnel.key_name(key.id()); }));
  return lines;
}

}  // namespace gcmcrypt::daemon
