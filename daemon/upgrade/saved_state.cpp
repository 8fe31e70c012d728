#include "daemon/upgrade/saved_state.h"

#include <algorithm>

namespace gcmcrypt::daemon {

std::vector<int> SavedState::descriptors() const {
  std::vector<int> all;
  all.reserve(listeners.size() + activations.size() + 2 * connections.size());
  for (const SavedListener& listener : listeners) all.push_back(listener.socket);
  for (const SavedActivation& activation : activations) all.push_back(activation.socket);
  for (const SavedConnection& connection : connections) {
    all.push_back(connection.wire);
    all.push_back(connection.application);
  }
  for (const SavedTunnel& tunnel : tunnels) {
    if (!tunnel.sources) continue;
    for (const SavedSource& source : tunnel.sources->sources) all.push_back(source.socket);
  }
  std::erase(all, -1);
  return all;
}

net::Address address_in(ByteView bytes) {
  sockaddr_storage aligned{};
  tunnel::require_intact(bytes.size() <= sizeof aligned);
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(&aligned));
  if (bytes.empty()) return {};
  return {reinterpret_cast<const sockaddr*>(&aligned), static_cast<socklen_t>(bytes.size())};
}

}  // namespace gcmcrypt::daemon
