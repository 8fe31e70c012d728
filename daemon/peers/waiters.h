// The applications that wait at a relay for an agent's spare.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "daemon/peers/ids.h"

namespace gcmcrypt::daemon {

class Waiters {
 public:
  void add(ConnectionId id, const PeerIds& avoided) { waiters_.emplace(id.serial, Waiter{id, avoided}); }
  // One that only this peer can serve.
  void add(ConnectionId id, const PeerId& peer, bool is_new_flow) {
    wanted_peers_[id.serial] = peer;
    for_one_[{peer, id.serial}] = id;
    if (!is_new_flow) resuming_.emplace(peer, id.serial);
  }

  // Returns whether it was waiting.
  bool remove(uint64_t serial) {
    const auto wanted = wanted_peers_.extract(serial);
    if (wanted) resuming_.erase({wanted.mapped(), serial});
    return (wanted ? for_one_.erase({wanted.mapped(), serial}) : waiters_.erase(serial)) != 0;
  }

  bool has_one_to_resume(const PeerId& peer) const {
    const auto first = resuming_.lower_bound({peer, 0});
    return first != resuming_.end() && first->first == peer;
  }

  // The oldest that wants this peer, or else that does not avoid it.
  std::optional<ConnectionId> take_for(const PeerId& peer) {
    if (const auto first = for_one_.lower_bound({peer, 0});
        first != for_one_.end() && first->first.first == peer) {
      const ConnectionId id = first->second;
      remove(id.serial);
      return id;
    }
    const auto found = std::ranges::find_if(
        waiters_, [&](const auto& entry) { return std::ranges::count(entry.second.avoided, peer) == 0; });
    if (found == waiters_.end()) return std::nullopt;
    return waiters_.extract(found).mapped().id;
  }

 private:
  struct Waiter {
    ConnectionId id;
    PeerIds avoided;
  };

  std::map<uint64_t, Waiter> waiters_;
  std::map<std::pair<PeerId, uint64_t>, ConnectionId> for_one_;
  std::map<uint64_t, PeerId> wanted_peers_;
  std::set<std::pair<PeerId, uint64_t>> resuming_;
};

}  // namespace gcmcrypt::daemon
