// A range of IP addresses, such as 10.0.0.0/8.
#pragma once

#include <array>

#include "net/address.h"

namespace gcmcrypt::net {

struct Network {
  // An IPv4 address inside an IPv6 one counts as IPv4.
  bool contains(const Address& address) const;
  bool operator==(const Network&) const = default;

  std::array<uint8_t, 16> prefix{};  // zero past `bits`
  size_t size = 0;                   // of an address: 4 or 16
  size_t bits = 0;
};

// "192.0.2.0/24", "2001:db8::/32", or one address. Throws Failure::kUsage.
Network parse_network(std::string_view text);

}  // namespace gcmcrypt::net
