#include "daemon/upgrade/state_format.h"

#include <algorithm>

#include "daemon/upgrade/version_1.h"
#include "net/socks_request.h"

namespace gcmcrypt::net {

static void fields(tunnel::Archive& field, Address& address) {
  const auto* start = reinterpret_cast<const uint8_t*>(address.get());
  Bytes bytes(start, start + address.size());
  field("sockaddr", bytes);
  address = daemon::address_in(bytes);
}

}  // namespace gcmcrypt::net

namespace gcmcrypt::daemon {

using tunnel::Archive;
using tunnel::require_intact;

static void fields(Archive& field, PeerTotals& totals) {
  field("connections", totals.connections);
  field("sent", totals.sent);
  field("received", totals.received);
}

static void fields(Archive& field, SavedListener& listener) {
  field("endpoint", listener.endpoint);
  field("socket", listener.socket);
  field("path", listener.path);
  field("device", listener.device);
  field("inode", listener.inode);
}

static void fields(Archive& field, SavedActivation& activation) {
  field("name", activation.name);
  field("socket", activation.socket);
}

static void fields(Archive& field, SavedSource& source) {
  field("id", source.id);
  field("key", source.key);
  field("peer", source.peer);
  field("idle", source.idle);
  field("socket", source.socket);
}

static void fields(Archive& field, SavedSources& saved) {
  field("instance", saved.instance);
  field("last_serial", saved.last_serial);
  field("sources", saved.sources);
}

static void fields(Archive& field, CarrierState& carrier) {
  field("framing", carrier.framing);
  field("unread", carrier.unread);
  field("key", carrier.key);
  field("peer", carrier.peer);
  field("far_ends", carrier.far_ends);
  field("has_ended", carrier.has_ended);
}

static void fields(Archive& field, Sighting& sighting) {
  field("name", sighting.name);
  field("address", sighting.address);
  field("time", sighting.time);
  field("is_online", sighting.is_online);
}

static void fields(Archive& field, SavedTunnel& tunnel) {
  field("name", tunnel.name);
  field("mode", tunnel.mode, TunnelMode::kRelay);
  field("counters", tunnel.totals.counters);
  field("peers", tunnel.totals.peers);
  field("finished_flows", tunnel.finished_flows);
  field("sources", tunnel.sources);
  field("sightings", tunnel.sightings);
}

static void fields(Archive& field, SavedConnection& connection) {
  field("kind", connection.kind, SavedConnection::Kind::kSocks);
  field("serial", connection.serial);
  field("tunnel", connection.tunnel);
  field("port", connection.port);
  field("group", connection.group);
  field("address", connection.address);
  field("server", connection.server);
  field("origin", connection.origin);
  field("age", connection.age);
  field("traffic", connection.traffic);
  field("tries", connection.tries);
  field("is_admitted", connection.is_admitted);
  field("is_reported", connection.is_reported);
  field("state", connection.state);
  field("wire", connection.wire);
  field("application", connection.application);
  field("endpoint", connection.endpoint);
  field("carrier", connection.carrier);
  field("socks_request", connection.socks_request);
}

static void fields(Archive& field, SavedState& state) {
  field("note", state.note);
  field("next_serial", state.next_serial);
  field("listeners", state.listeners);
  field("activations", state.activations);
  field("tunnels", state.tunnels);
  field("connections", state.connections);
  field("answers", state.answers);
  field("instance", state.instance);
}

namespace {

constexpr std::string_view kMagic = "\x10gcmcryptd state\n";
constexpr std::chrono::years kOldest{100};  // which still fits in nanoseconds

template <class T>
bool are_distinct(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return std::adjacent_find(values.begin(), values.end()) == values.end();
}

bool fits_mode(const SavedConnection& connection, TunnelMode mode) {
  if (connection.kind == SavedConnection::Kind::kWire) return true;
  if (connection.kind == SavedConnection::Kind::kSocks) {
    const net::SocksRequest request = net::parse_socks_request(connection.socks_request);
    return mode == TunnelMode::kRelay &&
           (request.is_whole() || (request.wanted != 0 && connection.application >= 0));
  }
  if (connection.kind == SavedConnection::Kind::kApplication)
    return mode == TunnelMode::kClient || mode == TunnelMode::kRelay;
  return connection.wire >= 0 && (mode == TunnelMode::kServer || mode == TunnelMode::kRelay);
}

}  // namespace

SecretBytes serialize(SavedState& state) {
  SecretBytes bytes = tunnel::encode(state);
  bytes.insert(bytes.begin(), kMagic.begin(), kMagic.end());
  return bytes;
}

SavedState parse_saved_state(ByteView bytes) {
  require_intact(bytes.size() > kMagic.size() && as_text(bytes).starts_with(kMagic));
  bytes = bytes.subspan(kMagic.size());
  SavedState state =
      bytes[0] == version_1::kVersion ? version_1::read_state(bytes) : tunnel::decode<SavedState>(bytes);

  for (const SavedListener& listener : state.listeners) require_intact(listener.socket >= 0);
  for (const SavedActivation& activation : state.activations) require_intact(activation.socket >= 0);
  const std::vector<int> descriptors = state.descriptors();
  require_intact(are_distinct(descriptors) &&
                 std::all_of(descriptors.begin(), descriptors.end(), [](int number) { return number > 2; }));
  std::vector<uint64_t> serials;
  for (const SavedConnection& connection : state.connections) {
    require_intact(connection.serial < state.next_serial && connection.tunnel < state.tunnels.size());
    require_intact(fits_mode(connection, state.tunnels[connection.tunnel].mode) && connection.age < kOldest);
    require_intact(!connection.carrier || state.tunnels[connection.tunnel].sources);
    serials.push_back(connection.serial);
  }
  require_intact(are_distinct(std::move(serials)));
  return state;
}

}  // namespace gcmcrypt::daemon
