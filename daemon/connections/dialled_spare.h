// A spare that a client or an agent dials. It tells the tunnel's keeper how it fares.
#pragma once

#include "daemon/connections/wire_connection.h"
#include "daemon/peers/spare_event.h"

namespace gcmcrypt::daemon {

class DialledSpare final : public WireConnection {
 public:
  DialledSpare(Worker& worker, Arrival& arrival);
  DialledSpare(Worker& worker, Inherited& inherited);

  void retire() override;

 private:
  void follow() override;
  std::string route() const override;
  std::string group() const override { return address_.text(); }
  void report(const tunnel::Outcome& outcome) override;

  void on_dialled(std::unique_ptr<net::Socket> socket, std::string error);
  void tell_keeper(SpareEvent::Kind kind);

  std::unique_ptr<net::Dialer> dialer_;
  size_t server_key_ = 0;
};

}  // namespace gcmcrypt::daemon
