// A connection that begins as a wire. It may wait as a spare; and it ends by connecting to a target, or by
// giving its link to an application.
#pragma once

#include "daemon/connections/connection.h"

namespace gcmcrypt::daemon {

class WireConnection : public Connection {
 public:
  // What holds its link, for the application that has claimed it. Null unless it is still a spare.
  net::Pump* spare() { return flow().is_spare() ? &pump_ : nullptr; }

  bool reconfigure() override;
  void retire() override;
  std::optional<SavedConnection> save() override;

 protected:
  using Connection::Connection;

  // Keeps a spare listed, and connects to the target after OPEN.
  void follow() override;
  virtual PeerId peer() const = 0;
  // Admits it to carry an application, or aborts.
  bool admit_to_carry();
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
