// A session joined to real streams and a loop's clock. The daemon and `gcmcrypt connect` both use it.
#pragma once

#include "net/dialer.h"

namespace gcmcrypt::net {

class Relay final : PolledStream::Watcher {
 public:
  // `on_progress` is called after each event from the loop, and may destroy the relay. It is not called
  // from within the methods below: look at session() after them.
  Relay(Loop& loop, tunnel::Workspace& workspace, tunnel::Role role,
        std::shared_ptr<const tunnel::Credentials> credentials, const tunnel::Timeouts& timeouts,
        const tunnel::Origin& origin, Task on_progress);

  // A client's application, or a server's wire.
  void accept(std::unique_ptr<PolledStream> stream);
  // A client's server; or, once the session is open, a server's target, which is given `greeting` first.
  void dial(std::shared_ptr<Destination> destination, Bytes greeting = {});

  void abort(tunnel::AbortReason reason, std::string detail = {});
  void drop(tunnel::Outcome outcome);

  const tunnel::Session& session() const { return session_; }
  tunnel::Traffic take_traffic() { return session_.take_traffic(); }
  bool has_wire() const { return wire_ != nullptr; }

 private:
  void on_ready(PolledStream& stream, Readiness ready) override;
  void on_time();
  void on_dialed(std::unique_ptr<Socket> socket, std::string error, ByteView greeting);
  void follow_session();
  void report();

  Loop& loop_;
  tunnel::Role role_;
  Duration connect_timeout_;
  Task on_progress_;
  std::unique_ptr<PolledStream> wire_;
  std::unique_ptr<PolledStream> application_;
  std::unique_ptr<Dialer> dialer_;
  tunnel::Session session_;
  Timer timer_;
  Time armed_for_ = tunnel::kNever;
};

}  // namespace gcmcrypt::net
