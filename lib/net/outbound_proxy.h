// Reaching a server through an HTTP or SOCKS5 proxy, which resolves the server's name.
#pragma once

#include "net/destination.h"
#include "net/proxy_dialogue.h"
#include "net/transport.h"

namespace gcmcrypt::net {

struct Proxy {
  // Without the credentials. Safe to print.
  std::string text() const;

  ProxyDialogue::Protocol protocol = ProxyDialogue::Protocol::kHttp;
  std::shared_ptr<Destination> destination = {};  // the proxy itself
  SecretBytes credentials = {};                   // USER:PASSWORD, or nothing
};

// These throw Failure::kUsage, in words that repeat nothing of the text.
// "http://", "socks5://" or "socks5h://", perhaps "USER:PASSWORD@", and "HOST:PORT".
Proxy parse_proxy(std::string_view url);
// The content of a file that holds one line, USER:PASSWORD.
SecretBytes parse_proxy_credentials(ByteView content);
// For the name of such a file, which errors would show.
void refuse_password_as_name(std::string_view name);

// The endpoint as an address to give to a proxy. Throws Failure::kUsage if no proxy can reach it.
Endpoint behind_proxy(const Endpoint& endpoint);

class ProxyTransport final : public Transport {
 public:
  // The proxy's own addresses share `timeout`.
  ProxyTransport(Transport& direct, std::shared_ptr<const Proxy> proxy, Duration timeout)
      : Transport(direct.loop()), direct_(direct), proxy_(std::move(proxy)), timeout_(timeout) {}

  std::unique_ptr<Attempt> dial(const Address& address, Carries carries, Done done) override;

 private:
  Transport& direct_;
  std::shared_ptr<const Proxy> proxy_;
  Duration timeout_;
};

}  // namespace gcmcrypt::net
