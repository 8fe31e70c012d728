#include "net/origin.h"

#include <netinet/in.h>

#include <algorithm>

namespace gcmcrypt::net {
namespace {

using Family = tunnel::Origin::Family;

// A socket that serves both families shows an IPv4 address inside an IPv6 one.
ByteView ip_bytes(const Address& address) {
  if (address.family() == AF_INET)
    return {reinterpret_cast<const uint8_t*>(&address.as<sockaddr_in>().sin_addr), 4};
  if (address.family() != AF_INET6) return {};
  const in6_addr& ip = address.as<sockaddr_in6>().sin6_addr;
  return ByteView(ip.s6_addr).last(IN6_IS_ADDR_V4MAPPED(&ip) ? 4 : 16);
}

}  // namespace

tunnel::Origin origin_of(const Address& source, const Address& destination) {
  const ByteView from = ip_bytes(source);
  const ByteView to = ip_bytes(destination);
  if (from.empty() || from.size() != to.size()) return {};
  tunnel::Origin origin{from.size() == 4 ? Family::kIpv4 : Family::kIpv6};
  uint8_t* next = origin.bytes.data();
  const auto put = [&](ByteView bytes) { next = std::copy(bytes.begin(), bytes.end(), next); };
  put(from);
  put(to);
  put(big_endian(source.port()));
  put(big_endian(destination.port()));
  return origin;
}

Bytes proxy_header(const tunnel::Origin& origin) {
  constexpr uint8_t kVersion2Proxy = 0x21;
  constexpr uint8_t kTcpOverIpv4 = 0x11;
  constexpr uint8_t kTcpOverIpv6 = 0x21;
  uint8_t transport = 0;  // unspecified
  if (origin.family == Family::kIpv4) transport = kTcpOverIpv4;
  if (origin.family == Family::kIpv6) transport = kTcpOverIpv6;
  const auto size = static_cast<uint8_t>(origin.addresses().size());
  const std::array<uint8_t, 16> start = {'\r', '\n', '\r', '\n',           0,         '\r', '\n', 'Q', 'U',
                                         'I',  'T',  '\n', kVersion2Proxy, transport, 0,    size};
  Bytes header(start.size() + size);
  std::copy_n(origin.bytes.begin(), size, std::copy(start.begin(), start.end(), header.begin()));
  return header;
}

}  // namespace gcmcrypt::net
