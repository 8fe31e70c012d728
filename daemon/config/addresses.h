// The addresses of one configuration: reading them, and keeping listeners from clashing.
#pragma once

#include <map>

#include "daemon/config/tunnel_config.h"

namespace gcmcrypt::daemon {

class Value;

// Every call throws Failure::kUsage, naming the value's line.
class Addresses {
 public:
  // Relative paths start from there.
  void set_directory(std::string directory) { directory_ = std::move(directory); }

  // A path, with or without "unix:".
  net::Endpoint control(const Value& value) const;
  // An address to listen on.
  net::Endpoint listener(const Value& value, bool may_be_udp = false) const;
  // One or more addresses to dial, none of which leads to one of `own`.
  std::vector<net::Endpoint> destinations(const Value& list, const std::vector<Located<net::Endpoint>>& own,
                                          bool may_be_udp = false) const;

  // Refuses an address that an earlier claim would keep from being bound. Claims that each name a
  // `sharer`, a server or relay whose other keys are already read, may be of one address if they agree.
  Located<net::Endpoint> claim(const Value& value, const net::Endpoint& wanted,
                               const TunnelConfig* sharer = nullptr);

 private:
  struct Claim {
    Located<net::Endpoint> address;
    const TunnelConfig* sharer;
    std::map<std::string, std::string> services = {};  // of all the sharers, and where each is claimed
  };

  net::Endpoint endpoint(const Value& value, const std::string& text, bool may_be_udp = false) const;
  net::Endpoint endpoint(const Value& value, bool may_be_udp) const;

  std::string directory_;
  std::map<std::string, Claim> claims_;                              // by exact_text()
  std::map<std::tuple<int, bool, uint16_t>, Claim*> first_on_port_;  // by family and protocol too
  size_t listeners_ = 0;
};

}  // namespace gcmcrypt::daemon
