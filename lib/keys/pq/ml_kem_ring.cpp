#include "keys/pq/ml_kem_ring.h"

#include <algorithm>
#include <numeric>

#include "keys/pq/sha3.h"

namespace gcmcrypt::keys::ml_kem {
namespace {

// Arithmetic mod q is in halves of 16-bit products, which compilers turn into vector instructions.
constexpr int16_t low(int value) { return static_cast<int16_t>(value); }
constexpr int16_t high(int16_t a, int16_t b) { return low(a * b >> 16); }

// Montgomery's product, a b / R mod q with R = 2^16. It is below q in magnitude if b is.
constexpr int16_t multiply(int16_t a, int16_t b) {
  constexpr int16_t kInverseOfQ = -3327;
  static_assert(low(kQ * kInverseOfQ) == 1);
  return low(high(a, b) - high(low(a * low(b * kInverseOfQ)), kQ));
}

// c R mod q, by which multiply() multiplies by c.
consteval int16_t factor(int64_t c) { return static_cast<int16_t>((c << 16) % kQ); }

// Barrett's reduction, to at most q / 2 in magnitude.
constexpr int16_t reduce(int16_t a) {
  constexpr int16_t kReciprocal = ((1 << 26) + kQ / 2) / kQ;
  return low(a - low(low(high(a, kReciprocal) + 512) >> 10) * kQ);
}

// From 0 to q - 1.
constexpr int16_t canonical(int16_t a) {
  const int16_t r = reduce(a);
  return low(r + (r >> 15 & kQ));
}

// zeta^(scale BitRev7(i) + offset) for zeta = 17, as factors.
consteval std::array<int16_t, 128> powers_of_zeta(unsigned scale, unsigned offset) {
  std::array<int16_t, 128> powers{};
  for (unsigned i = 0; i < powers.size(); ++i) {
    unsigned reversed = 0;
    for (unsigned bit = 0; bit < 7; ++bit) reversed |= (i >> bit & 1) << (6 - bit);
    int power = 1;
    for (unsigned e = 0; e < scale * reversed + offset; ++e) power = power * 17 % kQ;
    powers[i] = factor(power);
  }
  return powers;
}

constexpr auto kZetas = powers_of_zeta(1, 0);
constexpr auto kGammas = powers_of_zeta(2, 1);

// The outer loops of Algorithms 9 and 10 are recursions, so that each inner loop has a constant length.

// Each layer adds less than q to the magnitudes, and 8 q fits.
template <size_t kLen>
void ntt_layers(int16_t* f) {
  constexpr size_t kBlocks = kN / (2 * kLen);
  for (size_t block = 0; block < kBlocks; ++block) {
    const int16_t zeta = kZetas[kBlocks + block];
    int16_t* const start = f + 2 * kLen * block;
#pragma GCC unroll 4
    for (size_t j = 0; j < kLen; ++j) {
      const int16_t t = multiply(start[j + kLen], zeta);
      start[j + kLen] = low(start[j] - t);
      start[j] = low(start[j] + t);
    }
  }
  if constexpr (kLen > 2) ntt_layers<kLen / 2>(f);
}

// Each layer doubles the magnitudes, so every third one reduces them.
template <size_t kLen>
void inverse_ntt_layers(int16_t* f) {
  constexpr size_t kBlocks = kN / (2 * kLen);
  for (size_t block = 0; block < kBlocks; ++block) {
    const int16_t zeta = kZetas[2 * kBlocks - 1 - block];
    int16_t* const start = f + 2 * kLen * block;
#pragma GCC unroll 4
    for (size_t j = 0; j < kLen; ++j) {
      const int16_t t = start[j];
      const int16_t sum = low(t + start[j + kLen]);
      start[j] = kLen == 8 || kLen == 64 ? reduce(sum) : sum;
      start[j + kLen] = multiply(low(start[j + kLen] - t), zeta);
    }
  }
  if constexpr (kLen < 128) inverse_ntt_layers<kLen * 2>(f);
}

// The fewest values of D bits that fill whole bytes.
template <unsigned D>
struct Group {
  static constexpr size_t kValues = 8 / std::gcd(D, 8U);
  static constexpr size_t kBytes = kValues * D / 8;
  static constexpr size_t kCount = kN / kValues;
};

// Algorithm 5, of values below 2^D.
template <unsigned D>
void pack(const Polynomial& f, uint8_t* out) {
  using G = Group<D>;
  for (size_t i = 0; i < G::kCount; ++i) {
    uint64_t bits = 0;
    for (size_t j = 0; j < G::kValues; ++j)
      bits |= uint64_t{static_cast<uint16_t>(f[i * G::kValues + j])} << D * j;
    for (size_t j = 0; j < G::kBytes; ++j) out[i * G::kBytes + j] = static_cast<uint8_t>(bits >> 8 * j);
  }
}

// Algorithm 6, without its reduction.
template <unsigned D>
Polynomial unpack(const uint8_t* bytes) {
  using G = Group<D>;
  Polynomial f;
  for (size_t i = 0; i < G::kCount; ++i) {
    uint64_t bits = 0;
    for (size_t j = 0; j < G::kBytes; ++j) bits |= uint64_t{bytes[i * G::kBytes + j]} << 8 * j;
    for (size_t j = 0; j < G::kValues; ++j)
      f[i * G::kValues + j] = static_cast<int16_t>(bits >> D * j & ((1U << D) - 1));
  }
  // Hides how small the values are: a compiler that sees one bit turns a product with it into a branch.
  asm("" : "+m"(f));
  return f;
}

}  // namespace

Polynomial operator+(const Polynomial& f, const Polynomial& g) {
  Polynomial h;
  for (size_t i = 0; i < kN; ++i) h[i] = low(f[i] + g[i]);
  return h;
}

Polynomial operator-(const Polynomial& f, const Polynomial& g) {
  Polynomial h;
  for (size_t i = 0; i < kN; ++i) h[i] = low(f[i] - g[i]);
  return h;
}

Polynomial ntt(Polynomial f) {
  ntt_layers<128>(f.data());
  for (int16_t& c : f) c = reduce(c);
  return f;
}

Polynomial inverse_ntt(Polynomial f) {
  constexpr int16_t kInverseOf128 = factor(3303);
  inverse_ntt_layers<2>(f.data());
  for (int16_t& c : f) c = multiply(c, kInverseOf128);
  return f;
}

Polynomial dot(const Vector& f, const Vector& g) {
  Polynomial h{};
  for (size_t k = 0; k < kK; ++k) {
    for (size_t i = 0; i < kN / 2; ++i) {  // Algorithm 12
      const int16_t a0 = f[k][2 * i], a1 = f[k][2 * i + 1], b0 = g[k][2 * i], b1 = g[k][2 * i + 1];
      h[2 * i] = low(h[2 * i] + multiply(a0, b0) + multiply(multiply(a1, b1), kGammas[i]));
      h[2 * i + 1] = low(h[2 * i + 1] + multiply(a0, b1) + multiply(a1, b0));
    }
  }
  // The sums are below 6 q, and each lacks a factor R.
  constexpr int16_t kR = factor(1 << 16);
  for (int16_t& c : h) c = multiply(c, kR);
  return h;
}

Polynomial sample_ntt(std::span<const uint8_t, 32> rho, uint8_t j, uint8_t i) {
  const uint8_t indices[] = {j, i};
  Sponge xof = Sponge::shake128({rho, indices});
  // Every candidate is stored and only a good one counted, which spares a branch that cannot be predicted.
  uint8_t c[Sponge::kShake128Rate];
  int16_t accepted[kN + sizeof c];
  size_t count = 0;
  while (count < kN) {
    xof.squeeze(c);
    for (size_t at = 0; at < sizeof c; at += 3) {
      const int d1 = c[at] | (c[at + 1] & 15) << 8;
      const int d2 = c[at + 1] >> 4 | c[at + 2] << 4;
      accepted[count] = low(d1);
      count += d1 < kQ;
      accepted[count] = low(d2);
      count += d2 < kQ;
    }
  }
  Polynomial a;
  std::copy_n(accepted, kN, a.begin());
  return a;
}

Polynomial sample_poly_cbd(std::span<const uint8_t, 32> seed, uint8_t n) {
  uint8_t b[kN / 2];
  Sponge::shake256({seed, ByteView(&n, 1)}).squeeze(b);
  Polynomial f;
  for (size_t i = 0; i < sizeof b; ++i) {
    const int sums = (b[i] & 0x55) + (b[i] >> 1 & 0x55);  // of each pair of bits
    f[2 * i] = low((sums & 3) - (sums >> 2 & 3));
    f[2 * i + 1] = low((sums >> 4 & 3) - (sums >> 6));
  }
  return f;
}

void byte_encode(const Polynomial& f, std::span<uint8_t, kEncodedSize<12>> out) {
  Polynomial values;
  for (size_t i = 0; i < kN; ++i) values[i] = canonical(f[i]);
  pack<12>(values, out.data());
}

Polynomial byte_decode(std::span<const uint8_t, kEncodedSize<12>> bytes) {
  Polynomial f = unpack<12>(bytes.data());
  for (int16_t& c : f) c = reduce(c);
  return f;
}

template <unsigned D>
void compress(const Polynomial& f, std::span<uint8_t, kEncodedSize<D>> out) {
  // Equation 4.7. The product is the exact quotient by q of any number below 2^23, in a fixed time.
  constexpr uint32_t kReciprocal = (uint64_t{1} << 35) / kQ + 1;
  constexpr uint32_t kHalf = kQ / 2;
  Polynomial values;
  for (size_t i = 0; i < kN; ++i) {
    const uint32_t scaled = (static_cast<uint32_t>(canonical(f[i])) << D) + kHalf;
    values[i] = static_cast<int16_t>(uint64_t{scaled} * kReciprocal >> 35 & ((1U << D) - 1));
  }
  pack<D>(values, out.data());
}

template <unsigned D>
Polynomial decompress(std::span<const uint8_t, kEncodedSize<D>> bytes) {
  Polynomial f = unpack<D>(bytes.data());
  for (int16_t& y : f) y = low((y * kQ + (1 << (D - 1))) >> D);  // Equation 4.8
  return f;
}

template void compress<1>(const Polynomial&, std::span<uint8_t, kEncodedSize<1>>);
template void compress<4>(const Polynomial&, std::span<uint8_t, kEncodedSize<4>>);
template void compress<10>(const Polynomial&, std::span<uint8_t, kEncodedSize<10>>);
template Polynomial decompress<1>(std::span<const uint8_t, kEncodedSize<1>>);
template Polynomial decompress<4>(std::span<const uint8_t, kEncodedSize<4>>);
template Polynomial decompress<10>(std::span<const uint8_t, kEncodedSize<10>>);

}  // namespace gcmcrypt::keys::ml_kem
