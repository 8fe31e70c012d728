// K-PKE, the encryption scheme inside ML-KEM: section 5 of FIPS 203. It is not safe alone, and it leaves
// secrets on the stack for its caller to wipe. Private to this folder.
#pragma once

#include "base/secret.h"
#include "keys/pq/ml_kem_ring.h"

namespace gcmcrypt::keys::ml_kem {

inline constexpr unsigned kDu = 10;
inline constexpr unsigned kDv = 4;
inline constexpr size_t kVectorSize = kK * kEncodedSize<12>;
inline constexpr size_t kPublicKeySize = kVectorSize + 32;
inline constexpr size_t kCiphertextSize = kK * kEncodedSize<kDu> + kEncodedSize<kDv>;

using Ciphertext = std::array<uint8_t, kCiphertextSize>;

// Marks bytes that come from a secret as public. It does nothing; the valgrind check supplies its own.
void declassify(ByteView bytes);

namespace pke {

struct EncryptionKey {
  Matrix a_hat_transposed;
  Vector t_hat;
};

struct DecryptionKey {
  DecryptionKey() = default;
  DecryptionKey(const DecryptionKey&) = default;
  DecryptionKey& operator=(const DecryptionKey&) = default;
  ~DecryptionKey() { wipe(&s_hat, sizeof s_hat); }

  Vector s_hat;
};

// Algorithm 13. It gives the encryption key both encoded and expanded.
void key_gen(std::span<const uint8_t, 32> d, std::span<uint8_t, kPublicKeySize> encoded, EncryptionKey& ek,
             DecryptionKey& dk);

// Lines 2 to 8 of Algorithm 14. False if the key fails the modulus check of section 7.2.
[[nodiscard]] bool expand(std::span<const uint8_t, kPublicKeySize> encoded, EncryptionKey& ek);
// Line 5 of Algorithm 15.
void expand(std::span<const uint8_t, kVectorSize> encoded, DecryptionKey& dk);

// The rest of Algorithms 14 and 15.
Ciphertext encrypt(const EncryptionKey& ek, std::span<const uint8_t, 32> m, std::span<const uint8_t, 32> r);
Secret<32> decrypt(const DecryptionKey& dk, std::span<const uint8_t, kCiphertextSize> c);

}  // namespace pke
}  // namespace gcmcrypt::keys::ml_kem
