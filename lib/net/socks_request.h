// The server's side of SOCKS5, without passwords, and for host names only. It touches no socket.
#pragma once

#include <array>
#include <string>

#include "base/bytes.h"
#include "net/socks.h"

namespace gcmcrypt::net {

// What the bytes so far amount to.
struct SocksRequest {
  bool is_whole() const { return wanted == 0 && refusal.empty(); }

  size_t wanted = 0;              // read no more than this: what follows the request is the application's
  Bytes answer = {};              // to send, if the last of those bytes has just come
  std::string_view refusal = {};  // why nothing more will be read
  std::string host = {};          // not safe to print
  uint16_t port = 0;
};

// No request wants more at once.
inline constexpr size_t kLongestSocksRead = 257;

SocksRequest parse_socks_request(ByteView received);

// It names no bound address, since the server dials nothing.
inline std::array<uint8_t, 10> socks_reply(socks::Reply reply) {
  return {socks::kVersion, reply, 0, socks::kIpv4};
}

}  // namespace gcmcrypt::net
