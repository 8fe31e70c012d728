#include "net/origin.h"

#include <algorithm>

namespace gcmcrypt::net {
using Family = tunnel::Origin::Family;

tunnel::Origin origin_of(const Address& source, const Address& destination) {
  const ByteView from = source.ip();
  const ByteView to = destination.ip();
  if (from.empty() || to.empty()) return {};
  tunnel::Origin origin{from.size() == 4 && to.size() == 4 ? Family::kIpv4 : Family::kIpv6};
  uint8_t* next = origin.bytes.data();
  const auto put = [&](ByteView bytes) { next = std::copy(bytes.begin(), bytes.end(), next); };
  for (const ByteView ip : {from, to}) {
    constexpr std::array<uint8_t, 12> kMapped = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    if (origin.family == Family::kIpv6 && ip.size() == 4) put(kMapped);
    put(ip);
  }
  put(big_endian(source.port()));
  put(big_endian(destination.port()));
  return origin;
}

std::optional<Address> source_of(const tunnel::Origin& origin) {
  const ByteView bytes = origin.addresses();
  if (bytes.empty()) return std::nullopt;
  const size_t size = (bytes.size() - 4) / 2;
  return Address::of_ip(bytes.first(size), load_big_endian<uint16_t>(&bytes[2 * size]));
}

}  // namespace gcmcrypt::net
