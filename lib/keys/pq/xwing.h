// X-Wing (draft-connolly-cfrg-xwing-kem): ML-KEM-768 with X25519, which is secret while either of them is.
#pragma once

#include "keys/key.h"
#include "keys/pq/ml_kem.h"

namespace gcmcrypt::keys::xwing {

inline constexpr size_t kSeedSize = 32;
inline constexpr size_t kPublicKeySize = ml_kem::kPublicKeySize + kKeySize;
inline constexpr size_t kCiphertextSize = ml_kem::kCiphertextSize + kKeySize;

using Ciphertext = std::array<uint8_t, kCiphertextSize>;
using SharedSecret = Secret<32>;

struct Encapsulation {
  Ciphertext ciphertext;
  SharedSecret secret;
};

class PublicKey {
 public:
  PublicKey(const ml_kem::PublicKey& ml_kem, const keys::PublicKey& x25519)
      : ml_kem_(ml_kem), x25519_(x25519) {}
  // Empty if the ML-KEM half is not a valid key.
  static std::optional<PublicKey> parse(std::span<const uint8_t, kPublicKeySize> bytes);

  std::array<uint8_t, kPublicKeySize> bytes() const;
  const keys::PublicKey& x25519() const { return x25519_; }

  // Empty if the X25519 half has low order.
  std::optional<Encapsulation> encapsulate() const;
  // `randomness` must be random and used once.
  std::optional<Encapsulation> encapsulate(std::span<const uint8_t, 64> randomness) const;

  bool operator==(const PublicKey& other) const {
    return x25519_ == other.x25519_ && ml_kem_.bytes() == other.ml_kem_.bytes();
  }

 private:
  ml_kem::PublicKey ml_kem_;
  keys::PublicKey x25519_;
};

class SecretKey {
 public:
  explicit SecretKey(const Secret<kSeedSize>& seed);

  const Secret<kSeedSize>& seed() const { return seed_; }
  PublicKey public_key() const { return {ml_kem_.public_key(), x25519_.public_key()}; }
  const keys::SecretKey& x25519() const { return x25519_; }

  // Empty if the ciphertext's X25519 half has low order. Any other damage gives an unrelated secret.
  std::optional<SharedSecret> decapsulate(std::span<const uint8_t, kCiphertextSize> ciphertext) const;

  bool operator==(const SecretKey& other) const { return seed_ == other.seed_; }

 private:
  SecretKey(const Secret<kSeedSize>& seed, const Secret<96>& expanded);

  Secret<kSeedSize> seed_;
  ml_kem::SecretKey ml_kem_;
  keys::SecretKey x25519_;
};

}  // namespace gcmcrypt::keys::xwing
