// ML-KEM-768 (FIPS 203): a key pair from a seed, encapsulate and decapsulate, as in libsodium's crypto_kem_*.
// It is only ever used beside X25519. Keys hold their matrix expanded, so each takes about 8 KiB.
#pragma once

#include <optional>

#include "keys/pq/ml_kem_pke.h"

namespace gcmcrypt::keys::ml_kem {

inline constexpr size_t kSeedSize = 64;  // d || z
inline constexpr size_t kExpandedSecretKeySize = 2400;

using SharedSecret = Secret<32>;

struct Encapsulation {
  Ciphertext ciphertext;
  SharedSecret secret;
};

// The encapsulation key, ek.
class PublicKey {
 public:
  // Empty if the bytes fail the modulus check of section 7.2.
  static std::optional<PublicKey> parse(std::span<const uint8_t, kPublicKeySize> bytes);
  // Makes a pair from the seed `d`, and leaves its secret half in `secret`.
  PublicKey(std::span<const uint8_t, 32> d, pke::DecryptionKey& secret);

  const std::array<uint8_t, kPublicKeySize>& bytes() const { return bytes_; }
  const std::array<uint8_t, 32>& hash() const { return hash_; }
  const pke::EncryptionKey& expanded() const { return key_; }

  Encapsulation encapsulate() const;
  // `m` must be random and used once.
  Encapsulation encapsulate(std::span<const uint8_t, 32> m) const;

 private:
  PublicKey() = default;

  std::array<uint8_t, kPublicKeySize> bytes_;
  std::array<uint8_t, 32> hash_;
  pke::EncryptionKey key_;
};

// The decapsulation key, dk.
class SecretKey {
 public:
  explicit SecretKey(std::span<const uint8_t, kSeedSize> seed);
  // The standard's own form of dk, which its test vectors use. Empty if it fails the checks of section 7.3.
  static std::optional<SecretKey> parse(std::span<const uint8_t, kExpandedSecretKeySize> bytes);

  const PublicKey& public_key() const { return public_key_; }

  // Never fails: a damaged ciphertext gives an unrelated secret, in the same time.
  SharedSecret decapsulate(std::span<const uint8_t, kCiphertextSize> ciphertext) const;

 private:
  explicit SecretKey(const PublicKey& public_key) : public_key_(public_key) {}

  pke::DecryptionKey key_;
  PublicKey public_key_;
  Secret<32> z_;
};

}  // namespace gcmcrypt::keys::ml_kem
