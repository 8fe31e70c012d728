// An application at a relay, which takes the spare of each agent in turn, or waits for one.
#pragma once

#include "daemon/connections/application_connection.h"

namespace gcmcrypt::daemon {

class RelayConnection final : public ApplicationConnection {
 public:
  RelayConnection(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> application)
      : ApplicationConnection(host, arrival, std::move(application)) {}
  RelayConnection(Host& host, Arrival& arrival, Inherited& inherited)
      : ApplicationConnection(host, arrival, inherited) {}

 private:
  void follow() override;
  void seek() override;
  void on_no_spare() override;
  void note_ready() override;
  bool rule_out(const tunnel::Outcome& outcome) override;

  PeerIds avoided_;
};

}  // namespace gcmcrypt::daemon
