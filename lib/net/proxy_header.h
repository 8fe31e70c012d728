// HAProxy's PROXY protocol, by which a proxy tells the next hop who called.
#pragma once

#include "net/origin.h"

namespace gcmcrypt::net {

inline constexpr size_t kMaxProxyHeader = 4096;

// Version 2. Its command is LOCAL if the origin is unknown.
Bytes proxy_header(const tunnel::Origin& origin);

struct ProxyHeader {
  size_t size = 0;
  tunnel::Origin origin = {};  // unknown for LOCAL, UNKNOWN, and all but TCP over IP
};

// Parses a header of version 1 or 2 at the start of `bytes`. Returns nothing if they are all part of one that
// is unfinished. Throws Failure::kDamaged if they cannot be.
std::optional<ProxyHeader> parse_proxy_header(ByteView bytes);

}  // namespace gcmcrypt::net
