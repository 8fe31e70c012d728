#include "keys/pq/ml_kem.h"

#include <algorithm>

#include "base/masks.h"
#include "base/random.h"
#include "keys/pq/sha3.h"
#include "keys/pq/wiped_stack.h"

namespace gcmcrypt::keys::ml_kem {
namespace {

// Section 4.1.
Secret<32> hash_h(ByteView s) { return Sponge::sha3_256({s}).squeeze<32>(); }
Secret<32> hash_j(Parts s) { return Sponge::shake256(s).squeeze<32>(); }
Secret<64> hash_g(Parts c) { return Sponge::sha3_512(c).squeeze<64>(); }

// All ones if they are equal. Whether they are is secret, so it never becomes a bool.
uint32_t mask_if_same(std::span<const uint8_t, kCiphertextSize> a, const Ciphertext& b) {
  uint8_t difference = 0;
  for (size_t i = 0; i < kCiphertextSize; ++i) difference |= static_cast<uint8_t>(a[i] ^ b[i]);
  return mask_if_equal(difference, 0);
}

}  // namespace

std::optional<PublicKey> PublicKey::parse(std::span<const uint8_t, kPublicKeySize> bytes) {
  PublicKey ek;
  if (!pke::expand(bytes, ek.key_)) return std::nullopt;
  std::ranges::copy(bytes, ek.bytes_.begin());
  ek.hash_ = hash_h(bytes);
  return ek;
}

PublicKey::PublicKey(std::span<const uint8_t, 32> d, pke::DecryptionKey& secret) {
  with_wiped_stack([&] {
    pke::key_gen(d, bytes_, key_, secret);
    hash_ = hash_h(bytes_);
  });
}

// Algorithm 20.
Encapsulation PublicKey::encapsulate() const {
  Secret<32> m;
  fill_random(m);
  return encapsulate(m);
}

// Algorithm 17.
Encapsulation PublicKey::encapsulate(std::span<const uint8_t, 32> m) const {
  return with_wiped_stack([&] {
    const Secret<64> k_and_r = hash_g({m, hash_});
    const auto k = std::span(k_and_r).first<32>(), r = std::span(k_and_r).last<32>();
    return Encapsulation{pke::encrypt(key_, m, r), SharedSecret(k)};
  });
}

// Algorithm 16.
SecretKey::SecretKey(std::span<const uint8_t, kSeedSize> seed)
    : public_key_(seed.first<32>(), key_), z_(seed.last<32>()) {}

std::optional<SecretKey> SecretKey::parse(std::span<const uint8_t, kExpandedSecretKeySize> bytes) {
  const std::optional<PublicKey> ek = PublicKey::parse(bytes.subspan<kVectorSize, kPublicKeySize>());
  if (!ek || !std::ranges::equal(ek->hash(), bytes.subspan<kVectorSize + kPublicKeySize, 32>()))
    return std::nullopt;
  SecretKey dk(*ek);
  with_wiped_stack([&] { pke::expand(bytes.first<kVectorSize>(), dk.key_); });
  dk.z_ = Secret<32>(bytes.last<32>());
  return dk;
}

// Algorithm 18.
SharedSecret SecretKey::decapsulate(std::span<const uint8_t, kCiphertextSize> ciphertext) const {
  return with_wiped_stack([&] {
    const Secret<32> m = pke::decrypt(key_, ciphertext);
    const Secret<64> k_and_r = hash_g({m, public_key_.hash()});
    const auto k = std::span(k_and_r).first<32>(), r = std::span(k_and_r).last<32>();
    SharedSecret secret = hash_j({z_, ciphertext});  // the implicit rejection
    const uint32_t accept = mask_if_same(ciphertext, pke::encrypt(public_key_.expanded(), m, r));
    for (size_t i = 0; i < secret.size(); ++i) secret[i] ^= static_cast<uint8_t>(accept & (secret[i] ^ k[i]));
    return secret;
  });
}

}  // namespace gcmcrypt::keys::ml_kem
