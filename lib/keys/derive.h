// SHA-2, HMAC and HKDF (RFC 5869), for turning secrets into keys.
#pragma once

#include <initializer_list>

#include "base/secret.h"

namespace gcmcrypt::keys {

// A message given in parts, which are joined.
using Parts = std::initializer_list<ByteView>;

Secret<32> sha256(Parts message);
Secret<64> sha512(Parts message);
Secret<32> hmac_sha256(ByteView key, Parts message);

// Extract, then expand. `out` must not overlap `info`.
void hkdf_sha256(ByteView ikm, ByteView salt, ByteView info, MutableBytes out);
void hkdf_expand_sha512(ByteView prk, Parts info, MutableBytes out);

}  // namespace gcmcrypt::keys
