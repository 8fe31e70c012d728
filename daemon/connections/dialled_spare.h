// A spare that a client or an agent dials. It tells the tunnel's keeper how it fares.
#pragma once

#include "daemon/connections/wire_connection.h"

namespace gcmcrypt::daemon {

class DialledSpare final : public WireConnection {
 public:
  DialledSpare(Host& host, Arrival& arrival);
  DialledSpare(Host& host, Arrival& arrival, Inherited& inherited);
  DialledSpare(Host& host, Arrival& arrival, ReturnedWire& returned)
      : WireConnection(host, arrival, returned), is_returned_(true) {}

  void retire() override;
  // A dial that is under way may be on the old network.
  void follow_network_change() override { connector_ ? retire() : WireConnection::follow_network_change(); }

 private:
  void follow() override;
  void on_doubt() override { tell_keeper(SpareEvent::Kind::kLost); }
  std::string route() const override;
  PeerId peer() const override { return PeerId::of_server(address_); }
  void report(const tunnel::Outcome& outcome) override;

  void on_connected(net::Pump* holder, const tunnel::Outcome& failure);
  void tell_keeper(SpareEvent::Kind kind);
  bool is_new() const { return !was_listed() && !is_returned_; }

  std::unique_ptr<net::Connector> connector_;
  bool is_returned_ = false;
  bool is_used_ = false;
};

}  // namespace gcmcrypt::daemon
