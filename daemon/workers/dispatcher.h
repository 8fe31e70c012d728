// The tunnels at work, as the main thread sees them. It hands what the listeners accept to the workers, and
// keeps spares and names up to date. Only the main thread calls it.
#pragma once

#include "daemon/peers/spare_keeper.h"
#include "daemon/process/listeners.h"

namespace gcmcrypt::daemon {

class Dispatcher {
 public:
  Dispatcher(net::Loop& loop, size_t threads);

  size_t threads() const { return workers_.size(); }

  // Fits the limits to the descriptors, and gives each tunnel the state of the one that it succeeds.
  // Nothing changes until apply().
  Tunnels prepare(Settings& settings) const;
  std::vector<ListenerSpec> listeners_for(const Tunnels& tunnels);
  // Returns how many connections and spares it aborted.
  size_t apply(Tunnels tunnels, const DaemonConfig& config);

  // Drops the oldest handshake of each server and relay that has several.
  void free_descriptor();
  // Retires the spares, and keeps no more.
  void drain();
  // Returns how many connections it aborted.
  size_t abort_all();

  // With handshakes, and without spares.
  size_t connections() const;
  std::vector<size_t> connections_by_thread() const;
  // Those that are open, the oldest first.
  std::vector<ConnectionRecord> list_connections();
  // `all_answered` runs once every worker has. If memory runs out it may not, so ping again regardless.
  void ping_workers(const net::Task& all_answered);

  // An upgrade: quiesce(), then save(), then either exec or resume(). See handover.h.
  // Retires the spares, and gives handshakes a moment. Data still flows when `done` is called.
  void quiesce(net::Task done);
  // Stops every worker. Until resume(), no other method may be called.
  void save(SavedState& state);
  void resume();
  // In the new program: after the first apply(), and before the loop runs. Takes over the descriptors, and
  // returns how many connections it revoked.
  size_t restore(SavedState& state);

 private:
  void accept(std::shared_ptr<const Tunnel> tunnel, std::shared_ptr<const Port> port, Descriptor socket,
              const net::Address& from);
  bool workers_keep_up() const;
  bool evict_oldest(const Tunnel& tunnel, size_t limit);
  void refresh_names(net::Duration age) const;
  void check_quiet();

  net::Loop& loop_;
  net::Mailbox mailbox_;
  WorkerPool workers_;
  Tunnels tunnels_;
  std::map<const TunnelState*, SpareKeeper> keepers_;
  net::Timer lookup_timer_;
  net::Timer quiet_timer_;
  net::Time quiet_deadline_{};
  net::Task on_quiet_;
};

}  // namespace gcmcrypt::daemon
