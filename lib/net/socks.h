// The numbers of SOCKS5 (RFC 1928), and of its passwords (RFC 1929).
#pragma once

#include <cstddef>
#include <cstdint>

namespace gcmcrypt::net::socks {

inline constexpr uint8_t kVersion = 5;
inline constexpr uint8_t kPasswordVersion = 1;
inline constexpr uint8_t kConnect = 1;

enum Method : uint8_t { kNoPassword = 0, kPassword = 2, kNoMethod = 0xff };
enum AddressType : uint8_t { kIpv4 = 1, kName = 3, kIpv6 = 4 };
enum Reply : uint8_t {
  kSucceeded,
  kGeneralFailure,
  kNotAllowed,
  kNetworkUnreachable,
  kHostUnreachable,
  kConnectionRefused,
  kTimeExpired,
  kCommandNotSupported,
  kAddressTypeNotSupported,
};

// A request and a reply are laid out alike, and their first bytes give their size. 0 for an unknown type of
// address.
inline constexpr size_t kMessageStart = 5;
inline size_t message_size(const uint8_t* start) {
  if (start[3] == kName) return 7 + size_t{start[4]};
  if (start[3] == kIpv4) return 10;
  return start[3] == kIpv6 ? 22 : 0;
}

}  // namespace gcmcrypt::net::socks
