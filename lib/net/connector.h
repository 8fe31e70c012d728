// The one way to get a link: it dials a server, perhaps through a proxy, shakes hands, and tries the server's
// next key if that fails.
#pragma once

#include <map>

#include "net/dialer.h"
#include "net/outbound_proxy.h"
#include "net/pump.h"

namespace gcmcrypt::net {

// Which of several server keys to offer first at each address. It goes back to the first now and then, so
// that clients move to a new key once the server has it. Threads may share one.
class RefusedKeys {
 public:
  size_t first_choice(const Address& address) const;
  void note_refusal(const Address& address, size_t index);
  void forget();

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::pair<size_t, PassOver::Clock::time_point>> refusals_;
};

class Connector {
 public:
  struct Plan {
    std::shared_ptr<Destination> destination;
    tunnel::Terms terms;
    std::vector<keys::PublicKey> server_keys = {};  // in order of preference; none with a shared key
    std::shared_ptr<RefusedKeys> refused_keys = std::make_shared<RefusedKeys>();
    std::shared_ptr<const Proxy> proxy = {};  // with one, the endpoints are behind_proxy()
    std::optional<tunnel::KeyId> key = {};    // of ours, if not the first
    bool spare = false;
    std::optional<Address> first = {};  // as for a Dialer
    Addresses tried = {};
    Task on_dialled = {};  // before each handshake; must not throw
  };
  // Given a pump to take the link from before it returns, or else the failure, which is Cause::kUnreachable
  // if no address answered. Called once, from the loop; may destroy the connector, and must not throw.
  using Done = std::function<void(Pump* holder, const tunnel::Outcome& failure)>;

  Connector(Scheduler& scheduler, Transport& transport, Plan plan, Done done);

  // Of the latest handshake; empty if no address answered.
  const Address& address() const { return address_; }
  // Those that did not answer, and those that the caller had tried.
  const Addresses& tried() const { return plan_.tried; }

 private:
  void dial();
  void shake_hands(std::unique_ptr<PolledStream> wire);
  void follow_handshake();
  template <class Step>
  void guarded(const Step& step);
  void finish(Pump* holder, const tunnel::Outcome& failure) { std::exchange(done_, {})(holder, failure); }

  Scheduler& scheduler_;
  Transport& transport_;
  Plan plan_;
  Done done_;
  std::optional<ProxyTransport> proxied_;
  Time dialled_at_{};
  std::optional<Dialer> dialer_;
  std::unique_ptr<Pump> pump_;
  Address address_;
  size_t key_ = 0;
  size_t refusals_ = 0;  // at this address
};

}  // namespace gcmcrypt::net
