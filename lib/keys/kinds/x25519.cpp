// X25519 keys, ours and age's.
#include <algorithm>

#include "keys/any_key.h"

namespace gcmcrypt::keys {
namespace {

constexpr Spelling kSpellings[] = {{"gcm", Secrecy::kPublic},
                                   {"GCM-SECRET-KEY-", Secrecy::kSecret},
                                   {"age", Secrecy::kPublic},
                                   {"AGE-SECRET-KEY-", Secrecy::kSecret}};

// X25519 ignores the top bit but the key derivation does not, so nobody could open the file.
bool is_valid_public(ByteView key) { return key.back() < 0x80; }

PublicKey public_key(ByteView bytes) {
  PublicKey key;
  std::ranges::copy(bytes, key.bytes.begin());
  return key;
}

SecretKey secret_key(ByteView bytes) { return SecretKey(Secret<kKeySize>(bytes.first<kKeySize>())); }

Bytes public_half(ByteView secret) {
  const PublicKey half = secret_key(secret).public_key();
  return {half.bytes.begin(), half.bytes.end()};
}

}  // namespace

constexpr KeyKind kX25519Key{"X25519", kSpellings, is_valid_public, public_half, public_key, secret_key};

}  // namespace gcmcrypt::keys
