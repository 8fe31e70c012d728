#include "daemon/upgrade/saved_state.h"

#include <algorithm>

#include "tunnel/archive.h"

namespace gcmcrypt::daemon {
namespace {

using tunnel::Archive;

constexpr std::string_view kMagic = "gcmcryptd state\n";
constexpr std::chrono::years kOldest{100};  // which still fits in nanoseconds
static_assert(tunnel::kStateVersion == 1, "raise kStateVersion with it");

void archive(Archive& io, uint64_t& value) { io.number(value, UINT64_MAX); }

void archive_descriptor(Archive& io, int& descriptor) {
  auto number = static_cast<uint32_t>(descriptor + 1);
  io.number(number, INT32_MAX);
  descriptor = static_cast<int>(number) - 1;
}

void archive(Archive& io, std::string& text) { io.text(text); }

void archive(Archive& io, net::Address& address) {
  const ByteView bytes =
      io.sized({reinterpret_cast<const uint8_t*>(address.get()), address.size()}, sizeof(sockaddr_storage));
  if (io.is_loading() && !bytes.empty()) {
    sockaddr_storage aligned{};
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<uint8_t*>(&aligned));
    address = {reinterpret_cast<const sockaddr*>(&aligned), static_cast<socklen_t>(bytes.size())};
  }
}

void archive(Archive& io, tunnel::Origin& origin) {
  const Bytes body = origin.body();
  const ByteView bytes = io.sized(body, sizeof origin);
  if (!io.is_loading()) return;
  const auto parsed = tunnel::Origin::parse(bytes);
  io.require(parsed.has_value());
  origin = parsed.value_or(origin);
}

void archive(Archive& io, PeerTotals& totals) {
  for (uint64_t* value : {&totals.connections, &totals.sent, &totals.received}) archive(io, *value);
}

template <class Value>
void archive(Archive& io, std::map<std::string, Value>& map) {
  uint64_t count = map.size();
  archive(io, count);
  for (auto next = map.begin(); count > 0; --count) {
    std::string name = io.is_loading() ? "" : (next++)->first;
    archive(io, name);
    archive(io, map[name]);
  }
}

void archive(Archive& io, SavedListener& listener) {
  archive(io, listener.endpoint);
  archive_descriptor(io, listener.socket);
  archive(io, listener.path);
  archive(io, listener.device);
  archive(io, listener.inode);
  io.require(listener.socket >= 0);
}

void archive(Archive& io, SavedActivation& activation) {
  archive(io, activation.name);
  archive_descriptor(io, activation.socket);
  io.require(activation.socket >= 0);
}

void archive(Archive& io, SavedTunnel& tunnel) {
  archive(io, tunnel.name);
  io.number(tunnel.mode, TunnelMode::kRelay);
  archive(io, tunnel.totals.counters);
  archive(io, tunnel.totals.peers);
}

void archive(Archive& io, SavedConnection& connection) {
  io.number(connection.kind, SavedConnection::Kind::kProxiedWire);
  archive(io, connection.serial);
  io.number(connection.tunnel, SIZE_MAX);
  archive(io, connection.port);
  archive(io, connection.group);
  archive(io, connection.address);
  archive(io, connection.server);
  archive(io, connection.origin);
  io.duration(connection.age);
  io.require(connection.age < kOldest);
  archive(io, connection.traffic.sent);
  archive(io, connection.traffic.received);
  io.number(connection.tries, UINT16_MAX);
  io.flag(connection.is_admitted);
  io.flag(connection.is_reported);
  const ByteView state = io.sized(connection.state, SIZE_MAX);
  if (io.is_loading()) connection.state.assign(state.begin(), state.end());
  archive_descriptor(io, connection.wire);
  archive_descriptor(io, connection.application);
}

// It grows as items are read, so a false count cannot take memory.
template <class Item>
void archive(Archive& io, std::vector<Item>& list) {
  uint64_t count = list.size();
  archive(io, count);
  for (size_t i = 0; i < count; ++i) archive(io, io.is_loading() ? list.emplace_back() : list[i]);
}

void archive(Archive& io, SavedState& state) {
  io.require(as_text(io.sized(as_bytes(kMagic), kMagic.size())) == kMagic);
  uint8_t version = kStateVersion;
  io.number(version, kStateVersion);
  archive(io, state.note);
  archive(io, state.next_serial);
  archive(io, state.listeners);
  archive(io, state.activations);
  archive(io, state.tunnels);
  archive(io, state.connections);
}

template <class T>
bool are_distinct(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return std::adjacent_find(values.begin(), values.end()) == values.end();
}

bool fits_mode(const SavedConnection& connection, TunnelMode mode) {
  if (connection.kind == SavedConnection::Kind::kWire) return true;
  if (connection.kind == SavedConnection::Kind::kApplication)
    return mode == TunnelMode::kClient || mode == TunnelMode::kRelay;
  return connection.wire >= 0 && (mode == TunnelMode::kServer || mode == TunnelMode::kRelay);
}

}  // namespace

std::vector<int> SavedState::descriptors() const {
  std::vector<int> all;
  all.reserve(listeners.size() + activations.size() + 2 * connections.size());
  for (const SavedListener& listener : listeners) all.push_back(listener.socket);
  for (const SavedActivation& activation : activations) all.push_back(activation.socket);
  for (const SavedConnection& connection : connections) {
    all.push_back(connection.wire);
    all.push_back(connection.application);
  }
  std::erase(all, -1);
  return all;
}

SecretBytes serialize(SavedState& state) {
  constexpr size_t kUsualFacts = 192;
  size_t size = 0;
  for (const SavedConnection& connection : state.connections) size += connection.state.size() + kUsualFacts;
  SecretBytes bytes;
  bytes.reserve(size + 4 * kKiB);
  Archive io(bytes, {});
  archive(io, state);
  return bytes;
}

SavedState parse_saved_state(ByteView bytes) {
  SavedState state;
  Archive io(bytes, {});
  archive(io, state);
  io.require(io.is_at_end());

  const std::vector<int> descriptors = state.descriptors();
  io.require(are_distinct(descriptors) &&
             std::all_of(descriptors.begin(), descriptors.end(), [](int number) { return number > 2; }));
  std::vector<uint64_t> serials;
  for (const SavedConnection& connection : state.connections) {
    io.require(connection.serial < state.next_serial && connection.tunnel < state.tunnels.size());
    io.require(fits_mode(connection, state.tunnels[connection.tunnel].mode));
    serials.push_back(connection.serial);
  }
  io.require(are_distinct(std::move(serials)));
  return state;
}

}  // namespace gcmcrypt::daemon
