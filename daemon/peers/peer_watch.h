// The wires that can be asked for a sign of life, by peer, so that trouble on one casts doubt on the others.
// All threads share it.
#pragma once

#include <map>
#include <mutex>

#include "daemon/peers/ids.h"
#include "tunnel/timing.h"

namespace gcmcrypt::daemon {

class PeerWatch {
 public:
  [[nodiscard]] Entry add(ConnectionId id, const PeerId& peer, const net::Address& far_end);
  // Each returns the wires to doubt, though not more often than is useful.
  ConnectionIds note_arrival(const PeerId& peer, const net::Address& from, tunnel::Time now);
  ConnectionIds note_failure(const PeerId& peer, tunnel::Time now);

 private:
  struct Peer {
    std::map<std::string, size_t> wires_by_ip = {};
    std::map<uint64_t, size_t> workers = {};
    tunnel::Time quiet_until = {};
  };

  static ConnectionIds doubt(Peer& peer, tunnel::Time now);

  std::mutex mutex_;
  std::map<PeerId, Peer> peers_;
};

}  // namespace gcmcrypt::daemon
