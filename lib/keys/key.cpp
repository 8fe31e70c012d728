#include "keys/key.h"

#include "base/random.h"
#include "keys/sodium_ready.h"

namespace gcmcrypt::keys {

SecretKey::SecretKey(const Secret<kKeySize>& bytes) : bytes_(bytes) {
  ensure_sodium_ready();
  crypto_scalarmult_curve25519_base(public_key_.bytes.data(), bytes_.data());
}

SecretKey SecretKey::generate() {
  Secret<kKeySize> bytes;
  fill_random(bytes);
  return SecretKey(bytes);
}

std::optional<Secret<kKeySize>> SecretKey::agree(const PublicKey& peer) const {
  Secret<kKeySize> shared;
  if (crypto_scalarmult_curve25519(shared.data(), bytes_.data(), peer.bytes.data()) != 0) return std::nullopt;
  return shared;
}

}  // namespace gcmcrypt::keys
