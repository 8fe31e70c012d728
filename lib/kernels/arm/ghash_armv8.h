// GHASH on PMULL. Reversing the bits of each byte makes a block an ordinary little-endian polynomial.
#pragma once

#include <algorithm>

#include "kernels/arm/aes_armv8.h"

namespace gcmcrypt::kernels::arm {

inline Vector reflect(Vector block) { return vrbitq_u8(block); }

// A sum of products that is reduced once, as in Gueron and Kounavis's aggregated reduction.
class ProductSum {
 public:
  void add(Vector a, Vector b) {
    const Vector swapped = vextq_u8(b, b, 8);
    low_ ^= multiply_low(a, b);
    middle_ ^= multiply_low(a, swapped) ^ multiply_high(a, swapped);
    high_ ^= multiply_high(a, b);
  }

  // Folds the top 64 bits down twice, by x^128 = x^7 + x^2 + x + 1.
  Vector reduce() const {
    const Vector tail = vreinterpretq_u8_u64(vdupq_n_u64(0x87));
    const Vector middle = middle_ ^ multiply_high(high_, tail) ^ shift_up(high_);
    return low_ ^ multiply_high(middle, tail) ^ shift_up(middle);
  }

 private:
  static Vector multiply_low(Vector a, Vector b) {
    return vreinterpretq_u8_p128(
        vmull_p64(vgetq_lane_p64(vreinterpretq_p64_u8(a), 0), vgetq_lane_p64(vreinterpretq_p64_u8(b), 0)));
  }
  static Vector multiply_high(Vector a, Vector b) {
    return vreinterpretq_u8_p128(vmull_high_p64(vreinterpretq_p64_u8(a), vreinterpretq_p64_u8(b)));
  }
  static Vector shift_up(Vector x) { return vextq_u8(Vector{}, x, 8); }

  Vector low_{}, middle_{}, high_{};
};

// The key lists H to H^kWidth, reflected.
inline Vector power(const HashKey& key, size_t exponent) { return load(key.powers, exponent - 1); }

inline void expand_hash_key(HashKey& expanded, const Block& h) {
  store(expanded.powers, 0, reflect(load(h.data())));
  for (size_t i = 1; i < kWidth; ++i) {
    ProductSum product;
    product.add(power(expanded, i), power(expanded, 1));
    store(expanded.powers, i, product.reduce());
  }
}

// `state` is reflected. The data is padded with zeros to whole blocks.
inline Vector absorb(const HashKey& key, Vector state, ByteView data) {
  Block padded{};
  while (!data.empty()) {
    const size_t count = std::clamp<size_t>(data.size() / kBlockSize, 1, kWidth);
    if (data.size() < kBlockSize) {
      std::copy(data.begin(), data.end(), padded.begin());
      data = padded;
    }
    ProductSum sum;
    sum.add(state ^ reflect(load(data.data())), power(key, count));
    for (size_t i = 1; i < count; ++i) sum.add(reflect(load(data.data(), i)), power(key, count - i));
    state = sum.reduce();
    data = data.subspan(count * kBlockSize);
  }
  return state;
}

inline void ghash(const HashKey& key, Block& state, ByteView data) {
  store(state.data(), 0, reflect(absorb(key, reflect(load(state.data())), data)));
}

}  // namespace gcmcrypt::kernels::arm
