// The applications that wait at a relay for an agent's spare.
#pragma once

#include <algorithm>
#include <map>

#include "daemon/peers/ids.h"

namespace gcmcrypt::daemon {

class Waiters {
 public:
  void add(ConnectionId id, const PeerIds& avoided) { waiters_.emplace(id.serial, Waiter{id, avoided}); }
  // Returns whether it was waiting.
  bool remove(uint64_t serial) { return waiters_.erase(serial) != 0; }

  // The oldest that does not avoid this peer.
  std::optional<ConnectionId> take_for(const PeerId& peer) {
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
};

}  // namespace gcmcrypt::daemon
