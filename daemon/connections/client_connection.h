// An application at a client, which takes a spare to the best server, or else dials.
#pragma once

#include "daemon/connections/application_connection.h"

namespace gcmcrypt::daemon {

class ClientConnection final : public ApplicationConnection {
 public:
  ClientConnection(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> application)
      : ApplicationConnection(host, arrival, std::move(application)) {}
  ClientConnection(Host& host, Arrival& arrival, Inherited& inherited)
      : ApplicationConnection(host, arrival, inherited) {}

 private:
  void follow() override;
  void seek() override;
  void on_no_spare() override { take_spare(nullptr, {}); }
  void note_ready() override;
  bool rule_out(const tunnel::Outcome& outcome) override;
  std::string route() const override;

  void dial(const std::optional<net::Address>& first);
  void on_connected(net::Pump* holder, const tunnel::Outcome& failure);

  net::Addresses tried_;
  std::unique_ptr<net::Connector> connector_;
};

}  // namespace gcmcrypt::daemon
