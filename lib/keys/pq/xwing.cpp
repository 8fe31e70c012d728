#include "keys/pq/xwing.h"

#include <algorithm>

#include "base/random.h"
#include "keys/pq/sha3.h"
#include "keys/pq/wiped_stack.h"

namespace gcmcrypt::keys::xwing {
namespace {

// Public keys and ciphertexts are both ML-KEM's, and then an X25519 public key.
template <size_t N>
std::array<uint8_t, N + kKeySize> join(const std::array<uint8_t, N>& ml_kem, const keys::PublicKey& x25519) {
  std::array<uint8_t, N + kKeySize> bytes;
  std::ranges::copy(x25519.bytes, std::ranges::copy(ml_kem, bytes.begin()).out);
  return bytes;
}

keys::PublicKey x25519_half(ByteView joined) {
  keys::PublicKey key;
  std::ranges::copy(joined.last(kKeySize), key.bytes.begin());
  return key;
}

SharedSecret combine(ByteView ml_kem_secret, ByteView x25519_secret, const keys::PublicKey& ephemeral,
                     const keys::PublicKey& recipient) {
  static constexpr uint8_t kLabel[] = {0x5c, 0x2e, 0x2f, 0x2f, 0x5e, 0x5c};
  return with_wiped_stack([&] {
    return Sponge::sha3_256({ml_kem_secret, x25519_secret, ephemeral.bytes, recipient.bytes, kLabel})
        .squeeze<32>();
  });
}

}  // namespace

std::optional<PublicKey> PublicKey::parse(std::span<const uint8_t, kPublicKeySize> bytes) {
  const auto ml_kem = ml_kem::PublicKey::parse(bytes.first<ml_kem::kPublicKeySize>());
  if (!ml_kem) return std::nullopt;
  return PublicKey(*ml_kem, x25519_half(bytes));
}

std::array<uint8_t, kPublicKeySize> PublicKey::bytes() const { return join(ml_kem_.bytes(), x25519_); }

std::optional<Encapsulation> PublicKey::encapsulate() const {
  Secret<64> randomness;
  fill_random(randomness);
  return encapsulate(randomness);
}

std::optional<Encapsulation> PublicKey::encapsulate(std::span<const uint8_t, 64> randomness) const {
  const keys::SecretKey ephemeral(Secret<kKeySize>(randomness.last<kKeySize>()));
  const auto x25519_secret = ephemeral.agree(x25519_);
  if (!x25519_secret) return std::nullopt;
  const ml_kem::Encapsulation ml_kem = ml_kem_.encapsulate(randomness.first<32>());
  return Encapsulation{join(ml_kem.ciphertext, ephemeral.public_key()),
                       combine(ml_kem.secret, *x25519_secret, ephemeral.public_key(), x25519_)};
}

SecretKey::SecretKey(const Secret<kSeedSize>& seed)
    : SecretKey(seed, with_wiped_stack([&] { return Sponge::shake256({seed}).squeeze<96>(); })) {}

SecretKey::SecretKey(const Secret<kSeedSize>& seed, const Secret<96>& expanded)
    : seed_(seed),
      ml_kem_(std::span(expanded).first<ml_kem::kSeedSize>()),
      x25519_(Secret<kKeySize>(std::span(expanded).last<kKeySize>())) {}

std::optional<SharedSecret> SecretKey::decapsulate(
    std::span<const uint8_t, kCiphertextSize> ciphertext) const {
  const keys::PublicKey ephemeral = x25519_half(ciphertext);
  const auto x25519_secret = x25519_.agree(ephemeral);
  if (!x25519_secret) return std::nullopt;
  const ml_kem::SharedSecret ml_kem_secret = ml_kem_.decapsulate(ciphertext.first<ml_kem::kCiphertextSize>());
  return combine(ml_kem_secret, *x25519_secret, ephemeral, x25519_.public_key());
}

}  // namespace gcmcrypt::keys::xwing
