// A connection that begins as a wire. It may wait as a spare; and it ends by connecting to a target, or by
// giving its link to an application.
#pragma once

#include "daemon/connections/connection.h"
#include "net/dialer.h"

namespace gcmcrypt::daemon {

class WireConnection : public Connection {
 public:
  // For the application that has claimed it. Nothing unless it is still a spare.
  std::optional<net::DetachedPump> give_away();

  bool reconfigure() override;
  void retire() override;
  std::optional<SavedConnection> save() override;

 protected:
  using Connection::Connection;

  // Keeps a spare listed, and connects to the target after OPEN.
  void follow() override;
  // Its group among the tunnel's wires.
  virtual std::string group() const = 0;
  // Whether it has been a usable spare.
  bool was_listed() const { return listed_as_of_.has_value(); }
  // Aborts a link whose handshake a reload has outdated, and returns whether it is one.
  bool refuse_unless_allowed();

 private:
  void list_spare();
  void dial_target();

  std::unique_ptr<net::Dialer> target_dialer_;
  std::optional<tunnel::Time> listed_as_of_;
  bool is_stale_ = false;  // a reload has changed the terms on which it was made
};

}  // namespace gcmcrypt::daemon
