// An application at a relay that asks for one agent by name, in SOCKS5. Nothing is ever dialled or looked up
// for it: the name only picks a spare of that peer.
#pragma once

#include "daemon/connections/relay_connection.h"
#include "net/socks_request.h"

namespace gcmcrypt::daemon {

class SocksConnection final : public RelayConnection, net::PolledStream::Watcher {
 public:
  SocksConnection(Host& host, Arrival& arrival, std::unique_ptr<net::PolledStream> application);
  SocksConnection(Host& host, Arrival& arrival, Inherited& inherited);
  ~SocksConnection() override { state().socks_requests.remove(id().serial); }

  void evict() override;
  std::optional<SavedConnection> save() override;

 private:
  void follow() override;
  void seek() override;
  void on_no_spare() override { turn_away(net::socks::kTimeExpired, "no spare came within connect_timeout"); }
  void note_ready() override {}
  bool rule_out(const tunnel::Outcome&) override { return false; }
  bool is_on_record() const override { return request_.is_whole(); }
  std::string route() const override;
  void on_ready(net::PolledStream& stream, net::Readiness ready) override;

  void await_request(std::unique_ptr<net::PolledStream> application);
  void read_request();
  void reply_at_verdict();
  void on_time();
  void turn_away(net::socks::Reply reply, std::string cause);

  std::unique_ptr<net::PolledStream> caller_;  // until its request is whole
  Bytes received_;
  net::SocksRequest request_ = net::parse_socks_request(received_);
  std::optional<net::socks::Reply> refusal_;
  net::Timer timer_{loop(), [this] { act([this] { on_time(); }); }};
};

}  // namespace gcmcrypt::daemon
