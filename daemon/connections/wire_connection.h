// A connection that begins as a wire: a new one, or one that a flow has given back. It may wait as a spare;
// and it ends by connecting to a target, or by giving its link to another connection.
#pragma once

#include "daemon/connections/connection.h"

namespace gcmcrypt::daemon {

class WireConnection : public Connection {
 public:
  // What holds its link, for whoever is to take it. Null unless it is still a spare, or has come to resume.
  net::Pump* link_holder() { return flow().is_spare() || has_come_to_resume() ? &pump_ : nullptr; }

  void take_link(net::Pump* holder, const Spare& spare) override;
  void retire() override;
  std::optional<SavedConnection> save() override;

 protected:
  using Connection::Connection;
  WireConnection(Host& host, Arrival& arrival, ReturnedWire& returned);

  // Keeps a spare listed, and connects to the target after OPEN.
  void follow() override;
  // A listed spare is now in doubt.
  virtual void on_doubt() {}
  // Admits it to carry an application, or aborts.
  bool admit_to_carry();
  // Whether it has been a usable spare.
  bool was_listed() const { return listed_as_of_.has_value(); }
  // Aborts a link whose handshake a reload has outdated, and returns whether it is one.
  bool refuse_unless_allowed();

 private:
  void list_spare();
  void dial_target();
  void pass_link_on();

  std::unique_ptr<net::Dialer> target_dialer_;
  std::optional<tunnel::Time> listed_as_of_;
  Entry findable_;  // in the ResumeTable
  bool has_passed_link_ = false;
};

}  // namespace gcmcrypt::daemon
