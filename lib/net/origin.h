// Where a connection came from, as OPEN and the PROXY protocol carry it.
#pragma once

#include "net/address.h"
#include "tunnel/channel.h"

namespace gcmcrypt::net {

// Unknown unless both are IP addresses. Beside an IPv6 one, an IPv4 one is mapped.
tunnel::Origin origin_of(const Address& source, const Address& destination);

// Nothing if the origin is unknown.
std::optional<Address> source_of(const tunnel::Origin& origin);

}  // namespace gcmcrypt::net
