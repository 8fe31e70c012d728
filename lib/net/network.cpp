#include "net/network.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace gcmcrypt::net {
namespace {

std::array<uint8_t, 16> first_bits(ByteView ip, size_t bits) {
  std::array<uint8_t, 16> prefix{};
  for (size_t i = 0; i < ip.size() && 8 * i < bits; ++i)
    prefix[i] = static_cast<uint8_t>(ip[i] & 0xff00 >> std::min<size_t>(bits - 8 * i, 8));
  return prefix;
}

}  // namespace

bool Network::contains(const Address& address) const {
  return address.ip().size() == size && first_bits(address.ip(), bits) == prefix;
}

Network parse_network(std::string_view text) {
  text = trim(text);
  const auto refusal = [&](const std::string& cause) {
    return Error(Failure::kUsage, "bad network \"" + printable(text) + "\": " + cause,
                 "write it like 10.0.0.0/8, 2001:db8::/32 or 192.0.2.1");
  };
  const size_t slash = text.find('/');
  const std::string host(text.substr(0, slash));
  const auto address = Address::numeric(host, 0);
  if (!address || host.find('%') != std::string::npos) throw refusal("that is not an IP address");
  const ByteView ip = address->ip();
  if (address->family() == AF_INET6 && ip.size() == 4) throw refusal("write an IPv4 address as such");
  const size_t most = 8 * ip.size();
  const auto bits = slash == std::string_view::npos ? most : parse_integer<size_t>(text.substr(slash + 1));
  if (!bits || *bits > most) throw refusal("the length must be a number from 0 to " + std::to_string(most));
  return {first_bits(ip, *bits), ip.size(), *bits};
}

}  // namespace gcmcrypt::net
