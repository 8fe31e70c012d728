// An application at a relay, which takes the spare of each agent in turn, or waits for one. If it loses its
// wire, it takes another spare of that agent.
#pragma once

#include "daemon/connections/application_connection.h"

namespace gcmcrypt::daemon {

class RelayConnection : public ApplicationConnection {
 public:
  using ApplicationConnection::ApplicationConnection;

  void take_link(net::Pump* holder, const Spare& spare) override;

 protected:
  void follow() override;

 private:
  // The steps to a spare on which to resume.
  enum class Resuming { kNo, kPausing, kDue, kClaiming };

  void seek() override;
  void on_no_spare() override;
  void note_ready() override;
  bool rule_out(const tunnel::Outcome& outcome) override;
  PeerId peer() const override { return place_ ? *place_ : PeerId(); }

  void pause_for(net::Duration time);

  PeerIds avoided_;
  Resuming resuming_ = Resuming::kNo;
  std::optional<net::Timer> pause_;
};

}  // namespace gcmcrypt::daemon
