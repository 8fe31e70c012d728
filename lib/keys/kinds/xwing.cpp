// Post-quantum keys, ours and age's: X-Wing.
#include "keys/pq/xwing.h"

#include "keys/any_key.h"

namespace gcmcrypt::keys {
namespace {

constexpr Spelling kSpellings[] = {{"gcm1pq", Secrecy::kPublic, xwing::kPublicKeySize},
                                   {"GCM-SECRET-KEY-PQ-", Secrecy::kSecret, xwing::kSeedSize},
                                   {"age1pq", Secrecy::kPublic, xwing::kPublicKeySize},
                                   {"AGE-SECRET-KEY-PQ-", Secrecy::kSecret, xwing::kSeedSize}};

xwing::SecretKey expand(ByteView seed) {
  return xwing::SecretKey(Secret<xwing::kSeedSize>(seed.first<xwing::kSeedSize>()));
}

bool is_valid_public(ByteView key) {
  return kX25519Key.is_valid_public(key.last(kKeySize)) &&
         xwing::PublicKey::parse(key.first<xwing::kPublicKeySize>());
}

Bytes public_half(ByteView seed) {
  const auto half = expand(seed).public_key().bytes();
  return {half.begin(), half.end()};
}

PublicKey x25519_public(ByteView key) { return kX25519Key.x25519_public(key.last(kKeySize)); }
SecretKey x25519_secret(ByteView seed) { return expand(seed).x25519(); }

}  // namespace

constexpr KeyKind kXWingKey{"post-quantum", kSpellings,    is_valid_public,
                            public_half,    x25519_public, x25519_secret};

}  // namespace gcmcrypt::keys
