// An integer product is a carry-less one if the carries have somewhere to go. Split each 64-bit word into
// four combs, each keeping every fourth bit. The product of two combs has a count at every fourth bit,
// whose parity is the carry-less bit, and three spare bits above it. A count of 16 would not fit, so the
// key's combs leave out its lowest four bits. Those multiply a comb without any carry, and so without a mask.
//
// Karatsuba's method makes a 128-bit product of three such words. As in Gueron and Kounavis's aggregated
// reduction, up to eight blocks are multiplied by descending powers of H and summed. Masking, Karatsuba's
// recombination and reduction are all linear, so they are done once for the sum.
//
// A block read as a big-endian number has x^0 in its top bit, so multiplying by x shifts right.
#include "kernels/software/ghash_multiply.h"

#include <algorithm>
#include <cstring>

namespace gcmcrypt::kernels::software {
namespace {

struct Wide {
  uint64_t high = 0, low = 0;

  constexpr void operator^=(Wide other) { high ^= other.high, low ^= other.low; }
  constexpr bool operator==(const Wide&) const = default;
};

[[maybe_unused]] constexpr Wide multiply_by_halves(uint64_t a, uint64_t b) {
  constexpr uint64_t kHalf = 0xffffffff;
  const uint64_t low = (a & kHalf) * (b & kHalf);
  const uint64_t cross = (a >> 32) * (b & kHalf) + (low >> 32);
  const uint64_t middle = (a & kHalf) * (b >> 32) + (cross & kHalf);
  return {(a >> 32) * (b >> 32) + (cross >> 32) + (middle >> 32), middle << 32 | (low & kHalf)};
}

constexpr Wide multiply(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
  const __uint128_t product = static_cast<__uint128_t>(a) * b;
  return {static_cast<uint64_t>(product >> 64), static_cast<uint64_t>(product)};
#else
  return multiply_by_halves(a, b);
#endif
}

static_assert(multiply_by_halves(0xfedcba9876543210, 0xf123456789abcdef) ==
              multiply(0xfedcba9876543210, 0xf123456789abcdef));

constexpr uint64_t kComb = 0x1111111111111111;
constexpr uint64_t kLowestBits = 0xf;
constexpr size_t kPowers = 8;

// HashKey holds bytes, and may be read as these.
struct [[gnu::may_alias]] KeyWord {
  uint64_t combs[4];
  uint64_t lowest_bits;
};

// For each of Karatsuba's words (high, low, their sum): H^8 down to H.
struct [[gnu::may_alias]] Powers {
  KeyWord words[3][kPowers];
};
static_assert(sizeof(Powers) <= sizeof(HashKey::powers));

KeyWord split(uint64_t word) {
  const uint64_t upper = word & ~kLowestBits;
  return {{upper & kComb, upper & kComb << 1, upper & kComb << 2, upper & kComb << 3}, word & kLowestBits};
}

// The sum of the carry-less products of data[i] and key[i].
[[gnu::always_inline]] inline Wide sum_products(const uint64_t* data, const KeyWord* key, size_t count) {
  Wide sum, counts[4];
  for (size_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (size_t a = 0; a < 4; ++a) {
      const uint64_t comb = data[i] & kComb << a;
      sum ^= multiply(comb, key[i].lowest_bits);
#pragma GCC unroll 4
      for (size_t b = 0; b < 4; ++b) counts[(a + b) % 4] ^= multiply(comb, key[i].combs[b]);
    }
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) sum ^= {counts[i].high & kComb << i, counts[i].low & kComb << i};
  return sum;
}

// Reduces a product of two blocks modulo x^128 + x^7 + x^2 + x + 1.
Wide reduce(Wide upper, Wide lower) {
  // The product has 255 bits: align x^0 with the top again. `lower` then holds the multiples of x^128.
  upper = {upper.high << 1 | upper.low >> 63, upper.low << 1 | lower.high >> 63};
  lower = {lower.high << 1 | lower.low >> 63, lower.low << 1};
  // What the shifts below push out is a multiple of x^128 too, so it goes round again.
  lower.high ^= lower.low << 63 ^ lower.low << 62 ^ lower.low << 57;
  upper ^= lower;
  for (const int n : {1, 2, 7}) upper ^= {lower.high >> n, lower.low >> n | lower.high << (64 - n)};
  return upper;
}

Wide load(const uint8_t* block) {
  return {load_big_endian<uint64_t>(block), load_big_endian<uint64_t>(block + 8)};
}

// Absorbs 1 to kPowers whole blocks.
Wide absorb(const Powers& powers, Wide state, const uint8_t* blocks, size_t count) {
  uint64_t words[3][kPowers];
  for (size_t i = 0; i < count; ++i) {
    state ^= load(blocks + i * kBlockSize);
    words[0][i] = state.high, words[1][i] = state.low, words[2][i] = state.high ^ state.low;
    state = {};
  }
  Wide sums[3];
  for (size_t i = 0; i < 3; ++i) sums[i] = sum_products(words[i], &powers.words[i][kPowers - count], count);
  auto [upper, lower, middle] = sums;
  middle ^= upper;
  middle ^= lower;
  return reduce({upper.high, upper.low ^ middle.high}, {lower.high ^ middle.low, lower.low});
}

}  // namespace

void expand_hash_key(HashKey& expanded, const Block& h) {
  auto& powers = reinterpret_cast<Powers&>(expanded);
  Wide power = load(h.data());
  for (size_t i = kPowers; i-- > 0;) {
    powers.words[0][i] = split(power.high);
    powers.words[1][i] = split(power.low);
    powers.words[2][i] = split(power.high ^ power.low);
    if (i > 0) power = absorb(powers, power, Block{}.data(), 1);
  }
}

void ghash(const HashKey& key, Block& state, ByteView data) {
  const auto& powers = reinterpret_cast<const Powers&>(key);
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

}  // namespace gcmcrypt::kernels::software
