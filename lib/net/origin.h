// Telling a target where a connection came from.
#pragma once

#include "net/address.h"
#include "tunnel/channel.h"

namespace gcmcrypt::net {

// Unknown unless both are IP addresses of one family.
tunnel::Origin origin_of(const Address& source, const Address& destination);

// Version 2 of HAProxy's PROXY protocol.
Bytes proxy_header(const tunnel::Origin& origin);

}  // namespace gcmcrypt::net
