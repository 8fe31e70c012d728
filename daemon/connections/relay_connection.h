// An application at a relay, which takes the spare of each agent in turn, or waits for one. If it loses its
// wire, it takes another spare of that agent.
#pragma once

#include "daemon/connections/application_connection.h"

namespace gcmcrypt::daemon {

class RelayConnection : public ApplicationConnection {
 public:
  RelayConnection(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> application)
      : ApplicationConnection(host, arrival, std::move(application)) {}
  RelayConnection(Host& host, Arrival& arrival, Inherited& inherited)
      : ApplicationConnection(host, arrival, inherited) {}

  void take_link(net::Pump* holder, const Spare& spare) override;

 protected:
  RelayConnection(Host& host, Arrival& arrival) : ApplicationConnection(host, arrival) {}

  void follow() override;

 private:
  void seek() override;
  void on_no_spare() override;
  void note_ready() override;
  bool rule_out(const tunnel::Outcome& outcome) override;
  PeerId peer() const override { return place_ ? *place_ : PeerId(); }

  void pause_for(net::Duration time);

  PeerIds avoided_;
  bool was_in_doubt_ = false;
  bool has_claimed_ = false;  // a spare on which to resume
  std::optional<net::Timer> pause_;
};

}  // namespace gcmcrypt::daemon
