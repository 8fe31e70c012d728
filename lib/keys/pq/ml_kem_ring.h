// The polynomials of ML-KEM-768: sections 4.2 and 4.3 of FIPS 203. Private to this folder.
//
// A coefficient is any 16-bit number of the right residue mod q. Functions here return ones below q in
// magnitude, except that a sum is not reduced. Only sample_ntt() branches on its input; nothing divides.
#pragma once

#include "base/bytes.h"

namespace gcmcrypt::keys::ml_kem {

inline constexpr size_t kN = 256;
inline constexpr int16_t kQ = 3329;
inline constexpr size_t kK = 3;

struct alignas(16) Polynomial : std::array<int16_t, kN> {};
using Vector = std::array<Polynomial, kK>;
using Matrix = std::array<Vector, kK>;

template <unsigned D>
inline constexpr size_t kEncodedSize = 32 * D;

Polynomial operator+(const Polynomial& f, const Polynomial& g);
Polynomial operator-(const Polynomial& f, const Polynomial& g);

// Algorithms 9 and 10. Coefficients must be below q in magnitude.
Polynomial ntt(Polynomial f);
Polynomial inverse_ntt(Polynomial f);
// The sum of Algorithm 11's products of the entries, whose coefficients must be below q in magnitude.
Polynomial dot(const Vector& f, const Vector& g);

// Algorithm 7, of rho || j || i.
Polynomial sample_ntt(std::span<const uint8_t, 32> rho, uint8_t j, uint8_t i);
// Algorithm 8, of PRF(seed, n). Both of ML-KEM-768's etas are 2.
Polynomial sample_poly_cbd(std::span<const uint8_t, 32> seed, uint8_t n);

// Algorithms 5 and 6, for d = 12.
void byte_encode(const Polynomial& f, std::span<uint8_t, kEncodedSize<12>> out);
Polynomial byte_decode(std::span<const uint8_t, kEncodedSize<12>> bytes);

// ByteEncode(Compress(f)) and Decompress(ByteDecode(bytes)), for d = 1, 4 and 10.
template <unsigned D>
void compress(const Polynomial& f, std::span<uint8_t, kEncodedSize<D>> out);
template <unsigned D>
Polynomial decompress(std::span<const uint8_t, kEncodedSize<D>> bytes);

}  // namespace gcmcrypt::keys::ml_kem
