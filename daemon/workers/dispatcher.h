// The tunnels at work, as the main thread sees them. It hands what the listeners accept to the workers, and
// keeps spares and names up to date. Only the main thread calls it.
#pragma once

#include "daemon/config/changes.h"
#include "daemon/process/listeners.h"
#include "daemon/workers/datagram_keeper.h"
#include "daemon/workers/spare_keeper.h"

namespace gcmcrypt::daemon {

class Dispatcher {
 public:
  Dispatcher(net::Loop& loop, size_t threads);

  size_t threads() const { return workers_.size(); }

  // Fits the limits to the descriptors, and gives each tunnel the state of the one that it replaces.
  // Nothing changes until apply().
  Tunnels prepare(Settings& settings);
  std::vector<ListenerSpec> listeners_for(const Tunnels& tunnels);
  Aborted apply(Tunnels tunnels, const DaemonConfig& config);

  // Drops the oldest handshake of the port that has the most, if it has several.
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
  std::vector<WireRecord> list_wires();
  // `all_answered` runs once every worker has. If memory runs out it may not, so ping again regardless.
  void ping_workers(const net::Task& all_answered);

  // For an upgrade: retires the spares, and gives handshakes a moment. Data still flows when `done` is
  // called.
  void quiesce(net::Task done);
  // Undoes that, if the upgrade fails.
  void resume();
  WorkerPool& workers() { return workers_; }
  const Tunnels& tunnels() const { return tunnels_; }
  void give_new_state(Tunnel& tunnel) const;
  // Counts it among the handshakes, if it is one, and as its worker's load.
  Arrival arrival_of(ConnectionId id, std::shared_ptr<const Tunnel> tunnel, std::shared_ptr<const Port> port,
                     const net::Address& from, bool is_handshake);

 private:
  void accept(const std::shared_ptr<const Tunnel>& tunnel, const std::shared_ptr<const Port>& port,
              bool is_socks, Descriptor socket, const net::Address& from);
  bool workers_keep_up() const;
  bool evict_oldest(const Tunnel& tunnel, size_t limit);
  void refresh_names(net::Duration age) const;
  void follow_network_change();
  void check_quiet();
  void on_second();

  net::Loop& loop_;
  net::Mailbox mailbox_;
  const std::shared_ptr<DescriptorPool> descriptors_ = std::make_shared<DescriptorPool>();
  Capacity prepared_capacity_;
  Capacity capacity_;
  Counter handshakes_ = 0;  // of all ports
  net::NetworkWatch network_;
  WorkerPool workers_;
  Tunnels tunnels_;
  std::map<const TunnelState*, SpareKeeper> keepers_;
  std::map<const TunnelState*, DatagramKeeper> datagram_keepers_;
  net::Timer each_second_;
  net::Timer quiet_timer_;
  net::Time quiet_deadline_{};
  net::Task on_quiet_;
};

}  // namespace gcmcrypt::daemon
