#include "daemon/peers/peer_watch.h"

namespace gcmcrypt::daemon {

Entry PeerWatch::add(ConnectionId id, const PeerId& peer, const net::Address& far_end) {
  const std::string ip(as_text(far_end.ip()));
  Entry entry = entry_that([this, peer, id, ip] {
    const std::lock_guard lock(mutex_);
    const auto found = peers_.find(peer);
    if (found == peers_.end() || found->second.workers.erase(id.serial) == 0) return;
    if (--found->second.wires_by_ip[ip] == 0) found->second.wires_by_ip.erase(ip);
    if (found->second.workers.empty()) peers_.erase(found);
  });
  const std::lock_guard lock(mutex_);
  Peer& known = peers_[peer];
  size_t& wires = known.wires_by_ip[ip];
  known.workers[id.serial] = id.worker;
  ++wires;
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
  // A peer may have several addresses at once, as with IPv4 and IPv6.
  if (found == peers_.end() || found->second.wires_by_ip.contains(std::string(as_text(from.ip())))) return {};
  return doubt(found->second, now);
}

ConnectionIds PeerWatch::note_failure(const PeerId& peer, tunnel::Time now) {
  const std::lock_guard lock(mutex_);
  const auto found = peers_.find(peer);
  return found == peers_.end() ? ConnectionIds() : doubt(found->second, now);
}

}  // namespace gcmcrypt::daemon
