// What a tunnel counts and remembers. All threads share it, and it lasts across reloads.
#pragma once

#include "daemon/peers/counters.h"
#include "daemon/peers/peer_watch.h"
#include "daemon/peers/presence.h"
#include "daemon/peers/resume_table.h"
#include "daemon/peers/search_queue.h"
#include "daemon/peers/spare_pool.h"
#include "net/connector.h"

namespace gcmcrypt::daemon {

class Sources;

// The connections that have not been admitted yet.
class Handshakes {
 public:
  void add(ConnectionId id);
  void remove(uint64_t serial);
  // Takes out the oldest, if there are more than `limit`.
  std::optional<ConnectionId> take_oldest_over(size_t limit);
  size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::map<uint64_t, size_t> workers_;
};

class TunnelState : public Counters {
 public:
  TunnelState(size_t workers, std::shared_ptr<DescriptorPool> descriptors)
      : Counters(workers), quota(std::make_shared<Quota>(std::move(descriptors))) {}

  size_t spares() const { return spare_pool.census().spares; }

  Handshakes handshakes;
  Handshakes socks_requests;  // that are not yet whole
  const std::shared_ptr<Quota> quota;
  SparePool spare_pool;
  PeerHealth agent_health;
  PeerWatch peer_watch;
  Presence presence;
  ResumeTable resume_table;
  SearchQueue searches;
  std::shared_ptr<Sources> sources;             // of a UDP tunnel, from before it is shared
  std::atomic<bool> has_missed_resume = false;  // so that the warning comes once
  std::atomic<bool> has_missed_ports = false;
  const std::shared_ptr<net::RefusedKeys> refused_keys = std::make_shared<net::RefusedKeys>();
};

// Takes a connection out of its tunnel's handshakes, spares and waiters, however it ends.
class Registration {
 public:
  Registration(std::shared_ptr<TunnelState> state, ConnectionId id) : state_(std::move(state)), id_(id) {}
  Registration(Registration&&) = default;
  ~Registration();

  ConnectionId id() const { return id_; }
  // `among_all` counts it with the handshakes of the other tunnels.
  void begin_handshake(Tally among_all = {});
  // On a shared port, the tunnel that admits it may be another than the one that counted its handshake.
  void end_handshake(std::shared_ptr<TunnelState> admitted_by);

 private:
  std::shared_ptr<TunnelState> state_;
  ConnectionId id_;
  Tally among_all_;
};

}  // namespace gcmcrypt::daemon
