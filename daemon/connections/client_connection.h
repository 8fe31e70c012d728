// An application at a client, which takes a spare to the best server, or else dials. If it loses its wire,
// it dials that server again.
#pragma once

#include "daemon/connections/application_connection.h"
#include "net/resumer.h"

namespace gcmcrypt::daemon {

class ClientConnection final : public ApplicationConnection {
 public:
  using ApplicationConnection::ApplicationConnection;
  ClientConnection(Host& host, Arrival& arrival, Inherited& inherited)
      : ApplicationConnection(host, arrival, inherited), endpoint_(inherited.saved.endpoint) {}

  void take_link(net::Pump* holder, const Spare& spare) override;
  void follow_network_change() override;
  std::optional<SavedConnection> save() override;

 private:
  void follow() override;
  void seek() override;
  void on_no_spare() override { take_link(nullptr, {}); }
  void note_ready() override;
  bool rule_out(const tunnel::Outcome& outcome) override;
  PeerId peer() const override { return PeerId::of_server(far_end_); }
  std::string route() const override;

  void dial(const std::optional<net::Address>& first);
  void on_connected(net::Pump* holder, const tunnel::Outcome& failure);
  void follow_search_for_server();
  net::Connector::Plan plan_to_resume() const;

  net::Addresses tried_;
  std::unique_ptr<net::Connector> connector_;
  std::string endpoint_;  // that it dialled, if it can resume
  std::unique_ptr<net::Resumer> resumer_;
  std::string sought_;  // its server's name in the SearchQueue, while it is in that
};

}  // namespace gcmcrypt::daemon
