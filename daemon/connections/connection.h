// What every kind of connection shares: its relay, and the daemon's rules, counts and log lines for it.
#pragma once

#include "daemon/connections/connection_record.h"
#include "daemon/peers/roster.h"
#include "daemon/upgrade/saved_state.h"
#include "net/pump.h"

namespace gcmcrypt::daemon {

class Worker;

// What the main thread hands to a worker.
struct Arrival {
  std::shared_ptr<const Tunnel> tunnel;
  std::shared_ptr<const Port> port;  // of an accepted wire
  Registration registration;
  Tally load;  // on its worker, unless it is to be a spare
  net::Address address;
  Descriptor socket = {};  // none for a spare that is yet to be dialled
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

// The same, from the program before an upgrade.
struct Inherited {
  Arrival arrival;
  SavedConnection saved;
  net::DetachedPump relay;
};

// It belongs to its worker's thread. The worker calls review() after each of the other calls.
class Connection : public net::Disposable {
 public:
  // Acts on what has happened. False once the connection is over.
  [[nodiscard]] bool review();

  // These two return whether they aborted a connection that had not failed before.
  bool abort(tunnel::AbortReason reason, std::string detail = {});
  // Follows the worker's roster, and revokes what is not in it.
  virtual bool reconfigure();
  // Does nothing once the connection is admitted.
  virtual void evict() {}
  // Does nothing unless it is a spare, or about to be one.
  virtual void retire() {}
  // Ends it at once, because of the exception that is being handled.
  void drop_for_exception();

  // Nothing if it is not worth passing on. Changes nothing.
  virtual std::optional<SavedConnection> save();

  ConnectionId id() const { return registration_.id(); }
  const Tunnel& tunnel() const { return *tunnel_; }
  // Whether it counts as one of the tunnel's connections: it has opened, and has not been refused.
  bool is_admitted() const { return static_cast<bool>(active_); }
  ConnectionRecord record() const;

 protected:
  Connection(Worker& worker, Arrival& arrival);

  // The part of review() that is particular to a kind.
  virtual void follow() = 0;
  // Who is at the two ends, for a log line.
  virtual std::string route() const { return address_.text(); }
  // Whether the connection log has a line for it.
  virtual bool is_on_record() const { return is_admitted(); }
  virtual void report(const tunnel::Outcome& outcome);
  // For restoring. Throws as Pump::restore() does.
  void resume(Inherited& inherited, tunnel::Services services = {});

  // Its identity, once that can be trusted.
  const tunnel::Parties* identity() const;
  // Aborts it if `tunnel` no longer has its key or its peer, and returns whether that is so.
  bool revoke_unless_in(const Tunnel& tunnel);
  void admit();
  // Counts it for its link and its peer, once no retry can change them.
  void credit_peer();
  // Takes a place among the tunnel's wires, or aborts.
  bool take_wire_place(const std::string& group);
  void refuse(WireTable::Verdict verdict);
  std::string subject() const;

  TunnelState& state() const { return *tunnel_->state; }
  const TunnelConfig& config() const { return tunnel_->config; }
  const tunnel::Flow& flow() const { return pump_.flow(); }

  Worker& worker_;
  std::shared_ptr<const Tunnel> tunnel_;
  Registration registration_;
  Tally load_;
  net::Address address_;
  tunnel::Origin origin_;  // as this end sees it
  std::chrono::steady_clock::time_point started_;
  net::Pump pump_;

 private:
  void count_traffic();
  void activate();
  void find_peer_counters();

  Tally active_;
  TunnelState::PeerCounters* peer_counters_ = nullptr;
  tunnel::Traffic traffic_;
  bool is_reported_ = false;
};

}  // namespace gcmcrypt::daemon
