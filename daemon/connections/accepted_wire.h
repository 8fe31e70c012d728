// A wire that a server or a relay has accepted. It learns who is calling and for which tunnel, and judges
// them.
#pragma once

#include "daemon/connections/wire_connection.h"
#include "net/proxy_reader.h"

namespace gcmcrypt::daemon {

class AcceptedWire final : public WireConnection {
 public:
  AcceptedWire(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> wire);
  AcceptedWire(Host& host, Arrival& arrival, Inherited& inherited);
  AcceptedWire(Host& host, Arrival& arrival, ReturnedWire& returned)
      : WireConnection(host, arrival, returned) {}

  bool reconfigure() override;
  void evict() override;
  std::optional<SavedConnection> save() override;

 private:
  void follow() override;
  PeerId peer() const override;

  void read_proxy_header(std::unique_ptr<net::PolledStream> wire, ByteView received);
  void on_proxy_header(net::ProxyReader::Result result);
  void judge();
  void keep_as_spare();

  std::shared_ptr<const Port> port_;  // as it was when the wire came, until it is judged
  std::unique_ptr<net::ProxyReader> proxy_reader_;
};

}  // namespace gcmcrypt::daemon
