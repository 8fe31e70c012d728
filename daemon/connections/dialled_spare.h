// A spare that a client or an agent dials. It tells the tunnel's keeper how it fares.
#pragma once

#include "daemon/connections/wire_connection.h"

namespace gcmcrypt::daemon {

class DialledSpare final : public WireConnection {
 public:
  DialledSpare(Host& host, Arrival& arrival);
  DialledSpare(Host& host, Arrival& arrival, Inherited& inherited);

  void retire() override;

 private:
  void follow() override;
  std::string route() const override;
  PeerId peer() const override { return PeerId::of_server(address_); }
  void report(const tunnel::Outcome& outcome) override;

  void on_connected(net::Pump* holder, const tunnel::Outcome& failure);
  void tell_keeper(SpareEvent::Kind kind);

  std::unique_ptr<net::Connector> connector_;
};

}  // namespace gcmcrypt::daemon
