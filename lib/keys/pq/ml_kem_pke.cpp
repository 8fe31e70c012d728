#include "keys/pq/ml_kem_pke.h"

#include <algorithm>

#include "keys/pq/sha3.h"

namespace gcmcrypt::keys::ml_kem {

[[gnu::weak]] void declassify(ByteView) {}

namespace pke {
namespace {

// The bytes of a vector's i-th polynomial, at D bits a coefficient.
template <unsigned D, class Byte, size_t N>
std::span<Byte, kEncodedSize<D>> entry(std::span<Byte, N> bytes, size_t i) {
  return bytes.subspan(i * kEncodedSize<D>).template first<kEncodedSize<D>>();
}

void sample_transposed_matrix(std::span<const uint8_t, 32> rho, Matrix& transposed) {
  for (uint8_t i = 0; i < uint8_t{kK}; ++i) {
    for (uint8_t j = 0; j < uint8_t{kK}; ++j) transposed[j][i] = sample_ntt(rho, j, i);
  }
}

}  // namespace

void key_gen(std::span<const uint8_t, 32> d, std::span<uint8_t, kPublicKeySize> encoded, EncryptionKey& ek,
             DecryptionKey& dk) {
  const uint8_t k[] = {kK};
  const Secret<64> seeds = Sponge::sha3_512({d, k}).squeeze<64>();
  const auto rho = std::span(seeds).first<32>(), sigma = std::span(seeds).last<32>();
  declassify(rho);
  sample_transposed_matrix(rho, ek.a_hat_transposed);

  uint8_t n = 0;
  for (Polynomial& s_hat : dk.s_hat) s_hat = ntt(sample_poly_cbd(sigma, n++));
  for (size_t i = 0; i < kK; ++i) {
    const Vector row = {ek.a_hat_transposed[0][i], ek.a_hat_transposed[1][i], ek.a_hat_transposed[2][i]};
    const Polynomial e_hat = ntt(sample_poly_cbd(sigma, n++));
    byte_encode(dot(row, dk.s_hat) + e_hat, entry<12>(encoded, i));
    ek.t_hat[i] = byte_decode(entry<12>(encoded, i));
  }
  std::ranges::copy(rho, encoded.last<32>().begin());
}

bool expand(std::span<const uint8_t, kPublicKeySize> encoded, EncryptionKey& ek) {
  for (size_t i = 0; i < kK; ++i) {
    ek.t_hat[i] = byte_decode(entry<12>(encoded, i));
    std::array<uint8_t, kEncodedSize<12>> test;
    byte_encode(ek.t_hat[i], test);
    if (as_text(test) != as_text(entry<12>(encoded, i))) return false;
  }
  sample_transposed_matrix(encoded.last<32>(), ek.a_hat_transposed);
  return true;
}

void expand(std::span<const uint8_t, kVectorSize> encoded, DecryptionKey& dk) {
  for (size_t i = 0; i < kK; ++i) dk.s_hat[i] = byte_decode(entry<12>(encoded, i));
}

Ciphertext encrypt(const EncryptionKey& ek, std::span<const uint8_t, 32> m, std::span<const uint8_t, 32> r) {
  uint8_t n = 0;
  Vector y_hat;
  for (Polynomial& y : y_hat) y = ntt(sample_poly_cbd(r, n++));

  Ciphertext c;
  for (size_t i = 0; i < kK; ++i) {
    const Polynomial e1 = sample_poly_cbd(r, n++);
    const Polynomial u = inverse_ntt(dot(ek.a_hat_transposed[i], y_hat)) + e1;
    compress<kDu>(u, entry<kDu>(std::span(c), i));
  }
  const Polynomial e2 = sample_poly_cbd(r, n);
  const Polynomial mu = decompress<1>(m);
  const Polynomial v = inverse_ntt(dot(ek.t_hat, y_hat)) + e2 + mu;
  compress<kDv>(v, std::span(c).last<kEncodedSize<kDv>>());
  return c;
}

Secret<32> decrypt(const DecryptionKey& dk, std::span<const uint8_t, kCiphertextSize> c) {
  Vector u_hat;
  for (size_t i = 0; i < kK; ++i) u_hat[i] = ntt(decompress<kDu>(entry<kDu>(c, i)));
  const Polynomial v = decompress<kDv>(c.last<kEncodedSize<kDv>>());
  const Polynomial w = v - inverse_ntt(dot(dk.s_hat, u_hat));
  Secret<32> m;
  compress<1>(w, m);
  return m;
}

}  // namespace pke
}  // namespace gcmcrypt::keys::ml_kem
