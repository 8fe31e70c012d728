#include "keys/pq/sha3.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

namespace gcmcrypt::keys {
namespace {

static_assert(std::endian::native == std::endian::little, "the sponge reads its lanes as bytes");

// Lane (x, y) is at x + 5 y.
using Lanes = std::array<uint64_t, 25>;

// Algorithms 5 and 6: the constants of iota, from a linear feedback shift register.
constexpr auto kRoundConstants = [] {
  std::array<uint64_t, 24> constants{};
  unsigned r = 1;
  for (uint64_t& constant : constants) {
    for (unsigned j = 0; j < 7; ++j) {
      constant |= uint64_t{r & 1} << ((1U << j) - 1);
      r = (r << 1) ^ (r >> 7) * 0x171;
    }
  }
  return constants;
}();

// Algorithm 2: the offsets of rho.
constexpr auto kOffsets = [] {
  std::array<int, 25> offsets{};
  size_t x = 1, y = 0;
  for (int t = 0; t < 24; ++t) {
    offsets[x + 5 * y] = (t + 1) * (t + 2) / 2 % 64;
    x = std::exchange(y, (2 * x + 3 * y) % 5);
  }
  return offsets;
}();

// Rnd of section 3.3, one row of the result at a time. Unrolled, every index and offset is a constant.
[[gnu::always_inline]] inline void round(const Lanes& a, Lanes& out, uint64_t constant) {
  uint64_t c[5], d[5];
#pragma GCC unroll 5
  for (size_t x = 0; x < 5; ++x) c[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
#pragma GCC unroll 5
  for (size_t x = 0; x < 5; ++x) d[x] = c[(x + 4) % 5] ^ std::rotl(c[(x + 1) % 5], 1);
#pragma GCC unroll 5
  for (size_t y = 0; y < 5; ++y) {
    uint64_t b[5];
#pragma GCC unroll 5
    for (size_t x = 0; x < 5; ++x) {
      const size_t column = (x + 3 * y) % 5, from = column + 5 * x;  // pi
      b[x] = std::rotl(a[from] ^ d[column], kOffsets[from]);         // theta, rho
    }
#pragma GCC unroll 5
    for (size_t x = 0; x < 5; ++x) out[x + 5 * y] = b[x] ^ (~b[(x + 1) % 5] & b[(x + 2) % 5]);  // chi
  }
  out[0] ^= constant;  // iota
}

// Keccak-f[1600].
[[gnu::always_inline]] inline void all_rounds(Lanes& lanes) {
  Lanes other;
  for (size_t i = 0; i < kRoundConstants.size(); i += 2) {
    round(lanes, other, kRoundConstants[i]);
    // Keeps both states in memory. Left to choose among 50 lanes, the compiler spills more than that costs.
    asm("" : "+m"(other));
    round(other, lanes, kRoundConstants[i + 1]);
    asm("" : "+m"(lanes));
  }
}

#if defined(__x86_64__)
// ANDN and RORX spare a copy in each step of chi and rho.
[[gnu::target("bmi,bmi2")]] void permute_with_bmi(Lanes& lanes) { all_rounds(lanes); }
#endif

void permute(Lanes& lanes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) return permute_with_bmi(lanes);
#endif
  all_rounds(lanes);
}

}  // namespace

Sponge::Sponge(size_t rate, uint8_t suffix, Parts message) : rate_(rate) {
  for (ByteView part : message) {
    while (!part.empty()) {
      const size_t size = std::min(part.size(), rate_ - position_);
      uint8_t* const to = bytes() + position_;
      std::transform(to, to + size, part.data(), to, std::bit_xor<uint8_t>());
      part = part.subspan(size);
      position_ += size;
      if (position_ == rate_) {
        permute(lanes_);
        position_ = 0;
      }
    }
  }
  bytes()[position_] ^= suffix;
  bytes()[rate_ - 1] ^= 0x80;
  position_ = rate_;
}

void Sponge::squeeze(MutableBytes out) {
  while (!out.empty()) {
    if (position_ == rate_) {
      permute(lanes_);
      position_ = 0;
    }
    const size_t size = std::min(out.size(), rate_ - position_);
    std::copy_n(bytes() + position_, size, out.data());
    out = out.subspan(size);
    position_ += size;
  }
}

}  // namespace gcmcrypt::keys
