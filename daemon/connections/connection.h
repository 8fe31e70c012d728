// What every kind of connection shares: its pump, and the daemon's rules, counts and log lines for it.
#pragma once

#include "daemon/connections/connection_record.h"
#include "daemon/connections/host.h"
#include "daemon/upgrade/saved_state.h"

namespace gcmcrypt::daemon {

class Carrier;

// What the main thread hands to a worker.
struct Arrival {
  std::shared_ptr<const Tunnel> tunnel;
  std::shared_ptr<const Port> port;  // of an accepted wire
  Registration registration;
  Tally load;  // on its worker, unless it is to be a spare
  net::Address address;
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
  bool is_socks = false;
};

// What the program before an upgrade has left of a connection.
struct Inherited {
  SavedConnection saved;
  net::DetachedPump pump;
};

// It belongs to its host's thread. Whatever changes it from outside runs inside act().
class Connection : public net::Disposable {
 public:
  // Runs `action` and then acts on what has happened, which may end the connection. Whatever they throw costs
  // only this connection.
  template <class Action>
  void act(const Action& action) noexcept {
    try {
      action();
      if (review()) return;
    } catch (...) {
      drop_for_exception();
    }
    host_.dispose(*this);
  }

  // These two return whether they aborted a connection that had not failed before.
  bool abort(tunnel::AbortReason reason, std::string detail = {});
  // Follows the host's roster, and revokes what is not in it.
  virtual bool reconfigure();
  // Does nothing once the connection is admitted.
  virtual void evict() {}
  // Does nothing unless it is a spare, or about to be one.
  virtual void retire() {}
  // `holder` has a spare that this connection claimed, or a link that has come to resume it. It is null if
  // that link has gone meanwhile. The connection may leave the link unused.
  virtual void take_link(net::Pump* holder, const Spare& spare) = 0;
  // Its wire may be dead.
  void doubt() { pump_.doubt(); }
  virtual void follow_network_change() { doubt(); }
  // For a flow that waits for a wire, when a limit is reached or its peer has restarted.
  void give_way();
  void give_up() { pump_.give_up_resuming("the peer has restarted, or no longer takes it"); }
  // For Host::post(), which reviews the connection after each call.
  void wake() {}

  // Nothing if it is not worth passing on. Changes nothing.
  virtual std::optional<SavedConnection> save();

  ConnectionId id() const { return registration_.id(); }
  const Tunnel& tunnel() const { return *tunnel_; }
  // Whether it counts as one of the tunnel's connections: it has opened, and has not been refused.
  bool is_admitted() const { return static_cast<bool>(active_); }
  bool is_revoked() const { return flow().outcome().reason == tunnel::AbortReason::kKeyRevoked; }
  bool has_come_to_resume() const { return flow().resume_request() != nullptr; }
  ConnectionRecord record() const;
  std::optional<WireRecord> wire_record() const;

 protected:
  Connection(Host& host, Arrival& arrival);

  // What this kind of connection does after each event.
  virtual void follow() = 0;
  virtual PeerId peer() const = 0;
  // Where the other daemon is, as `from=` judges it.
  virtual const net::Address& far_end() const { return address_; }
  // Who is at the two ends, for a log line.
  virtual std::string route() const { return address_.text(); }
  // Whether the connection log has a line for it.
  virtual bool is_on_record() const { return is_admitted(); }
  virtual void report(const tunnel::Outcome& outcome);
  // Throws as Pump::restore() does.
  void restore(Inherited& inherited, tunnel::Services services = {});

  // Its parties, once they can be trusted.
  const tunnel::Parties* parties() const;
  // For a link that was made before the latest reload: aborts, and returns true, if it is no longer allowed.
  bool revoke_unless_in(const Tunnel& tunnel, const tunnel::Parties& parties);
  void admit();
  // Adds it to the counts of post-quantum connections and of its peer, once no retry can change either.
  void credit_peer();
  // A place among the tunnel's wires. If they are full, a spare gives way: one of the same peer, or of a peer
  // that has more than `richer_than`.
  Quota::Admission find_place(const PeerId& peer, size_t richer_than = 0);
  // If descriptors are what is lacking, retires a spare that some tunnel can do without. False if there is
  // none.
  bool displace_surplus(Quota::Refusal refusal);
  // Whether the daemon is keeping spares, and no reload has changed the terms of this link.
  bool is_worth_keeping() const;
  // Ends the flow that has waited longest for a wire from this peer, or from any. False if there is none.
  bool displace_waiting(const PeerId* peer);
  void refuse(Quota::Refusal refusal);
  void post_to_each(const ConnectionIds& ids, void (Connection::*method)());
  std::string subject() const;

  std::chrono::nanoseconds age() const { return std::chrono::steady_clock::now() - started_; }
  net::Loop& loop() const { return host_.scheduler().loop(); }
  TunnelState& state() const { return *tunnel_->state; }
  const TunnelConfig& config() const { return tunnel_->config; }
  const tunnel::Flow& flow() const { return pump_.flow(); }

  Host& host_;
  std::shared_ptr<const Tunnel> tunnel_;
  Registration registration_;
  Tally load_;
  Place place_;  // of its wire, unless that is a spare
  net::Address address_;
  tunnel::Origin origin_;  // as this end sees it
  std::chrono::steady_clock::time_point started_;
  net::Pump pump_;
  Entry watched_;  // among its peer's wires

 private:
  // False once the connection is over.
  bool review();
  void drop_for_exception() noexcept;
  // Null unless it carries datagrams.
  const Carrier* carrier() const;
  void follow_carrier();
  void follow_wire();
  void return_wire();
  void follow_presence();
  void count_traffic();
  void activate();
  std::string peer_name() const { return parties() != nullptr ? tunnel_->peer_name(*parties()) : ""; }
  void find_peer_counters();

  Tally active_;
  Counters::PeerCounters* peer_counters_ = nullptr;
  tunnel::Traffic traffic_;
  Entry waiting_;
  std::optional<Presence::Wire> present_;
  uint64_t resumes_ = 0;  // as many as the tunnel has counted
  bool is_reported_ = false;
};

}  // namespace gcmcrypt::daemon
