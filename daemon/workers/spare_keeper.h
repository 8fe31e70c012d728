// Decides when a client or an agent dials spares, and when it retires them. It runs on the main thread.
#pragma once

#include "daemon/workers/worker_pool.h"

namespace gcmcrypt::daemon {

// It counts spares in the tunnel's pool, and looks again at least once a second, so an event that is lost
// cannot stop it from redialling.
class SpareKeeper {
 public:
  SpareKeeper(net::Loop& loop, WorkerPool& workers);

  // Nothing is dialled before the loop runs.
  void set_tunnel(std::shared_ptr<const Tunnel> tunnel);
  // Forgets all failures, as when what was wrong may have been mended.
  void start_afresh();
  void on_event(const SpareEvent& event);
  // Has it look again as soon as the loop runs.
  void wake() { wake_at(loop_.now()); }

 private:
  // What is known of one address.
  struct Site {
    net::Address address;
    size_t owed = 0;             // dials beyond those that keep the level
    net::BackOff back_off = {};  // with no pause while the address answers
    net::Time last_dial = {};
    net::Time rests_until = {};  // as long as it has a spare, since it refuses more
  };

  void survey();
  void replenish(Site& site);
  void wake_at(net::Time time);

  net::Loop& loop_;
  WorkerPool& workers_;
  std::shared_ptr<const Tunnel> tunnel_;
  std::map<PeerId, Site> sites_;
  net::Timer timer_;
  net::Time armed_for_ = tunnel::kNever;
};

}  // namespace gcmcrypt::daemon
