#include "app/json.h"
#include "base/text.h"
#include "daemon/control/reports.h"
#include "daemon/peers/tunnel_state.h"

namespace gcmcrypt::daemon {
namespace {

// Tunnels can share a list, so that all of them together have far more lines than any file.
constexpr size_t kMostPeerLines = 500'000;

struct PeerUsage {
  size_t connections = 0;
  size_t spares = 0;
  std::set<std::string> local_keys;
};

struct PeerLine {
  Json json() const {
    const bool was_seen = sighting.time != 0;
    return {{"tunnel", tunnel},
            {"name", name},
            {"key", key},
            {"online", sighting.is_online},
            {"address", was_seen ? Json(sighting.address.text()) : Json()},
            {"last_seen", was_seen ? Json(last_seen()) : Json()},
            {"connections", usage.connections},
            {"spares", usage.spares},
            {"local_keys", usage.local_keys}};
  }

  Row row() const {
    const bool was_seen = sighting.time != 0;
    return {printable(tunnel),
            name.empty() ? key : printable(name),
            sighting.is_online ? "yes" : "no",
            was_seen ? sighting.address.text() : "-",
            was_seen ? last_seen() : "-",
            std::to_string(usage.connections),
            std::to_string(usage.spares),
            usage.local_keys.empty() ? "-" : joined(usage.local_keys, ",", std::identity())};
  }

  std::string last_seen() const { return utc_text(static_cast<time_t>(sighting.time)); }

  const std::string& tunnel;
  const std::string& name;
  std::string key;
  const Sighting& sighting;
  const PeerUsage& usage;
};

}  // namespace

ControlReply peers_reply(const Tunnels& all, const std::vector<WireRecord>& wires,
                         const ControlRequest& request) {
  Tunnels tunnels;
  size_t count = 0;
  for (const auto& tunnel : all) {
    if (request.tunnel && tunnel->config.name != *request.tunnel) continue;
    tunnels.push_back(tunnel);
    count += tunnel->peers.size();
  }
  if (tunnels.empty())
    return {Exit::kUsage, "there is no tunnel \"" + printable(request.tunnel.value_or("")) + "\"\n"};
  if (count > kMostPeerLines)
    return {Exit::kUsage, "the tunnels list " + counted(count, "peer") + " in all; name one tunnel\n"};

  std::map<const TunnelState*, std::vector<const WireRecord*>> wires_by_tunnel;
  for (const WireRecord& wire : wires) wires_by_tunnel[wire.tunnel].push_back(&wire);
  std::string objects;
  std::vector<Row> rows = {
      {"TUNNEL", "PEER", "ONLINE", "ADDRESS", "LAST-SEEN", "CONNECTIONS", "SPARES", "LOCAL-KEYS"}};
  for (const auto& tunnel : tunnels) {
    Sightings sightings = tunnel->state->presence.sightings();
    std::map<keys::PublicKey, PeerUsage> usages;
    for (const WireRecord* wire : wires_by_tunnel[tunnel->state.get()]) {
      PeerUsage& usage = usages[wire->peer];
      usage.connections += wire->is_connection ? 1 : 0;
      usage.spares += wire->is_spare ? 1 : 0;
      usage.local_keys.insert(tunnel->key_name(wire->key));
    }
    for (const PeerList* list : tunnel->peers.lists()) {
      for (const keys::PublicKey& key : list->order) {
        const PeerLine line{tunnel->config.name, list->peers.at(key).name, keys::to_text(key),
                            sightings[PeerId::of_caller(key, {}).bytes], usages[key]};
        if (request.json) objects.append(objects.empty() ? "" : ",").append(json_text(line.json()));
        if (!request.json) rows.push_back(line.row());
      }
    }
  }
  return {Exit::kOk, request.json ? "{\"peers\":[" + objects + "]}\n" : format_rows(rows)};
}

}  // namespace gcmcrypt::daemon
