// X25519 keys and shared keys, as bytes.
#pragma once

#include <optional>

#include "base/secret.h"

namespace gcmcrypt::keys {

inline constexpr size_t kKeySize = 32;

// An X25519 public key.
struct PublicKey {
  std::array<uint8_t, kKeySize> bytes{};

  bool operator==(const PublicKey&) const = default;
  bool operator<(const PublicKey& other) const { return bytes < other.bytes; }
};

// An X25519 secret key, with its public half.
class SecretKey {
 public:
  explicit SecretKey(const Secret<kKeySize>& bytes);
  static SecretKey generate();

  const Secret<kKeySize>& bytes() const { return bytes_; }
  const PublicKey& public_key() const { return public_key_; }

  // X25519. Gives nothing where the result is all zeros, as it is for a peer of low order.
  std::optional<Secret<kKeySize>> agree(const PublicKey& peer) const;

  bool operator==(const SecretKey& other) const { return public_key_ == other.public_key_; }

 private:
  Secret<kKeySize> bytes_;
  PublicKey public_key_;
};

struct SharedKey {
  Secret<kKeySize> bytes;

  bool operator==(const SharedKey&) const = default;
};

}  // namespace gcmcrypt::keys
