// GHASH without a carry-less multiplier, by masked integer multiplication.
//
// An integer product is a carry-less one if the carries have somewhere to go. Split each 32-bit factor into
// four combs that keep every fourth bit. The product of two combs has a count of at most 8 at every fourth
// bit, and the count's parity is the carry-less bit. Factors of 64 bits would need fewer products, but
// neither SSE2 nor 32-bit CPUs have them, and their counts can overflow.
//
// Two levels of Karatsuba's method make a block's product from nine such pairs of factors. As in Gueron and
// Kounavis's aggregated reduction, blocks are multiplied by descending powers of H and summed. Masking,
// Karatsuba's recombination and reduction are all linear, so they are done once for the sum.
//
// A block read as a big-endian number has x^0 in its top bit, so multiplying by x shifts right.
//
// The Layout supplies Plane, one or more 64-bit words that each serve a different block, and
// add_product(sum, a, b), which XORs the products of words below 2^32 into `sum`.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/kernel.h"

namespace gcmcrypt::kernels::software {

template <class Layout>
class MultiplyGhash {
 public:
  static void expand_key(HashKey& expanded, const Block& h) {
    expanded = {};
    auto& powers = reinterpret_cast<Factors&>(expanded);
    Wide power = load(h.data());
    for (size_t i = kPowers; i-- > 0;) {
      powers.set(i, power);
      if (i > 0) power = absorb(powers, power, Block{}.data(), 1);
    }
  }

  static void ghash(const HashKey& key, Block& state, ByteView data) {
    const auto& powers = reinterpret_cast<const Factors&>(key);
    Wide sum = load(state.data());
    while (data.size() >= kBlockSize) {
      const size_t count = std::min(data.size() / kBlockSize, kPowers);
      sum = absorb(powers, sum, data.data(), count);
      data = data.subspan(count * kBlockSize);
    }
    if (!data.empty()) {
      Block padded{};
      std::copy(data.begin(), data.end(), padded.begin());
      sum = absorb(powers, sum, padded.data(), 1);
    }
    std::memcpy(&state[0], big_endian(sum.high).data(), 8);
    std::memcpy(&state[8], big_endian(sum.low).data(), 8);
  }

 private:
  using Plane = typename Layout::Plane;
  static constexpr size_t kWords = sizeof(Plane) / 8;
  static constexpr size_t kPowers = 16;

  struct Wide {
    uint64_t high, low;

    Wide operator^(Wide other) const { return {high ^ other.high, low ^ other.low}; }
  };

  // Blocks as the three words that Karatsuba's method multiplies. A key holds H^kPowers down to H.
  struct [[gnu::may_alias]] alignas(Plane) Factors {
    void set(size_t i, Wide block) {
      high[i] = block.high, low[i] = block.low, sum[i] = block.high ^ block.low;
    }

    uint64_t high[kPowers], low[kPowers], sum[kPowers];
  };
  static_assert(sizeof(Factors) <= sizeof(HashKey));

  static Wide load(const uint8_t* block) {
    return {load_big_endian<uint64_t>(block), load_big_endian<uint64_t>(block + 8)};
  }

  // The sum of the carry-less products of half(a[i]) and half(b[i]), for i from `first`.
  [[gnu::always_inline]] static uint64_t multiply_halves(const uint64_t* a, const uint64_t* b, size_t first,
                                                         auto half) {
    constexpr uint64_t kComb = 0x11111111;
    Plane counts[4] = {};
    for (size_t i = first; i < kPowers; i += kWords) {
      Plane x, y;
      std::memcpy(&x, a + i, sizeof(x));
      std::memcpy(&y, b + i, sizeof(y));
      x = half(x), y = half(y);
#pragma GCC unroll 4
      for (size_t j = 0; j < 4; ++j) {
#pragma GCC unroll 4
        for (size_t k = 0; k < 4; ++k)
          Layout::add_product(counts[(j + k) % 4], x & kComb << j, y & kComb << k);
      }
    }
    Plane parities{};
#pragma GCC unroll 4
    for (size_t j = 0; j < 4; ++j) parities ^= counts[j] & (kComb << 32 | kComb) << j;
    uint64_t sum = 0;
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, kWords>>(parities)) sum ^= word;
    return sum;
  }

  [[gnu::noinline]] static Wide multiply_words(const uint64_t* a, const uint64_t* b, size_t first) {
    const uint64_t high = multiply_halves(a, b, first, [](Plane x) { return x >> 32; });
    const uint64_t low = multiply_halves(a, b, first, [](Plane x) { return x; });
    const uint64_t middle = multiply_halves(a, b, first, [](Plane x) { return x ^ x >> 32; }) ^ high ^ low;
    return {high ^ middle >> 32, low ^ middle << 32};
  }

  // Reduces a product of two blocks modulo x^128 + x^7 + x^2 + x + 1.
  static Wide reduce(Wide upper, Wide lower) {
    // The product has 255 bits: align x^0 with the top again. `lower` then holds the multiples of x^128.
    upper = {upper.high << 1 | upper.low >> 63, upper.low << 1 | lower.high >> 63};
    lower = {lower.high << 1 | lower.low >> 63, lower.low << 1};
    // What the shifts below push out is a multiple of x^128 too, so it goes round again.
    lower.high ^= lower.low << 63 ^ lower.low << 62 ^ lower.low << 57;
    const auto times_x = [&](int n) {
      return Wide{lower.high >> n, lower.low >> n | lower.high << (64 - n)};
    };
    return upper ^ lower ^ times_x(1) ^ times_x(2) ^ times_x(7);
  }

  // Absorbs 1 to kPowers whole blocks.
  static Wide absorb(const Factors& powers, Wide state, const uint8_t* blocks, size_t count) {
    const size_t start = kPowers - count;
    const size_t first = start - start % kWords;
    Factors data;
    for (size_t i = first; i < start; ++i) data.set(i, {});
    data.set(start, state ^ load(blocks));
    for (size_t i = 1; i < count; ++i) data.set(start + i, load(blocks + i * kBlockSize));

    const Wide upper = multiply_words(data.high, powers.high, first);
    const Wide lower = multiply_words(data.low, powers.low, first);
    const Wide middle = multiply_words(data.sum, powers.sum, first) ^ upper ^ lower;
    return reduce({upper.high, upper.low ^ middle.high}, {lower.high ^ middle.low, lower.low});
  }
};

}  // namespace gcmcrypt::kernels::software
