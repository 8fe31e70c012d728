#include "daemon/peers/peer_watch.h"

#include <algorithm>

namespace gcmcrypt::daemon {

Entry PeerWatch::add(ConnectionId id, const PeerId& peer, const net::Address& far_end) {
  Entry entry = entry_that([this, peer, id] {
    const std::lock_guard lock(mutex_);
    const auto found = peers_.find(peer);
    if (found == peers_.end()) return;
    found->second.workers.erase(id.serial);
    if (found->second.workers.empty()) peers_.erase(found);
  });
  const std::lock_guard lock(mutex_);
  const ByteView ip = far_end.ip();
  peers_.try_emplace(peer, Peer{{ip.begin(), ip.end()}}).first->second.workers[id.serial] = id.worker;
  return entry;
}

ConnectionIds PeerWatch::doubt(Peer& peer, tunnel::Time now) {
  // Each of a thousand wires that fail together would otherwise tell all the rest.
  constexpr tunnel::Duration kQuiet{250};
  ConnectionIds ids;
  if (now < peer.quiet_until) return ids;
  peer.quiet_until = now + kQuiet;
  for (const auto& [serial, worker] : peer.workers) ids.push_back({serial, worker});
  return ids;
}

ConnectionIds PeerWatch::note_arrival(const PeerId& peer, const net::Address& from, tunnel::Time now) {
  const std::lock_guard lock(mutex_);
  const auto found = peers_.find(peer);
  if (found == peers_.end() || std::ranges::equal(found->second.ip, from.ip())) return {};
  found->second.ip.assign(from.ip().begin(), from.ip().end());
  return doubt(found->second, now);
}

ConnectionIds PeerWatch::note_failure(const PeerId& peer, tunnel::Time now) {
  const std::lock_guard lock(mutex_);
  const auto found = peers_.find(peer);
  return found == peers_.end() ? ConnectionIds() : doubt(found->second, now);
}

}  // namespace gcmcrypt::daemon
