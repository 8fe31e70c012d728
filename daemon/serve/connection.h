// One accepted connection: its relay, and the daemon's rules, counts and log lines for it.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/serve/tunnel_state.h"
#include "net/dialer.h"
#include "net/relay.h"

namespace gcmcrypt::daemon {

// What the accepting thread hands to a worker.
struct Accepted {
  ConnectionId id;
  std::shared_ptr<const Tunnel> tunnel;
  Descriptor socket;
  net::Address from;
  std::chrono::steady_clock::time_point time;
};

// The owner calls review() after each of the other calls, and whenever `on_progress` asks.
class Connection final : public net::Disposable {
 public:
  Connection(net::Scheduler& scheduler, Accepted& accepted, net::Task on_progress);
  ~Connection() override;

  // Acts on what has happened. False once the connection is over.
  [[nodiscard]] bool review();

  // These two return whether they aborted a connection that had not failed before.
  bool abort(tunnel::AbortReason reason, std::string detail = {});
  // `successor` is the tunnel's new form, or null if it is gone.
  bool reconfigure(std::shared_ptr<const Tunnel> successor);
  // Does nothing once the connection is admitted.
  void evict();

  const Tunnel& tunnel() const { return *tunnel_; }
  bool is_admitted() const { return admitted_; }
  std::string peer_name() const;

 private:
  const tunnel::Flow& flow() const { return relay_.flow(); }
  tunnel::Identity identity() const;
  tunnel::Terms terms() const;
  void dial(Bytes greeting = {});
  bool is_server() const { return tunnel_->config.role == tunnel::Role::kServer; }
  bool take_place();
  void on_open();
  bool admit_client();
  void report_failure();
  std::string subject() const;

  ConnectionId id_;
  std::shared_ptr<const Tunnel> tunnel_;
  net::Address from_;
  std::chrono::steady_clock::time_point accepted_at_;
  tunnel::Origin origin_;  // as this end sees it
  net::Loop& loop_;
  net::Task on_progress_;
  net::Relay relay_;
  std::unique_ptr<net::Dialer> dialer_;
  bool has_place_ = false;
  bool service_changed_ = false;  // since it was accepted
  bool opened_ = false;
  bool admitted_ = false;
  bool reported_ = false;
};

}  // namespace gcmcrypt::daemon
