// AES rounds on AArch64. Its instructions add the round key first, so the last key is a plain XOR.
#pragma once

#include <arm_neon.h>

#include "kernels/kernel.h"

namespace gcmcrypt::kernels::arm {

using Vector = uint8x16_t;

// Enough independent blocks to hide the instructions' latency on cores with up to four AES units.
inline constexpr size_t kWidth = 8;

// Unrolled at any level of optimisation, which keeps the blocks in registers.
template <size_t N>
[[gnu::always_inline]] inline void each(auto action) {
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) action(i);
}

inline Vector load(const uint8_t* blocks, size_t index = 0) { return vld1q_u8(blocks + index * kBlockSize); }
inline void store(uint8_t* blocks, size_t index, Vector block) {
  vst1q_u8(blocks + index * kBlockSize, block);
}

struct Encrypt {
  static Vector round(Vector x, Vector key) { return vaesmcq_u8(vaeseq_u8(x, key)); }
  static Vector last_round(Vector x, Vector key) { return vaeseq_u8(x, key); }
};

struct Decrypt {
  static Vector round(Vector x, Vector key) { return vaesimcq_u8(vaesdq_u8(x, key)); }
  static Vector last_round(Vector x, Vector key) { return vaesdq_u8(x, key); }
};

// Runs the rounds from `first` on. Block i uses key_of(i), and all the keys have one size.
template <class Direction, size_t N>
[[gnu::always_inline]] inline void run_rounds(Vector (&x)[N], auto key_of, size_t first = 0) {
  const size_t rounds = key_of(0)->rounds;
  for (size_t round = first; round < rounds - 1; ++round) {
    each<N>([&](size_t i) { x[i] = Direction::round(x[i], load(key_of(i)->schedule, round)); });
  }
  each<N>([&](size_t i) {
    const uint8_t* keys = key_of(i)->schedule;
    x[i] = Direction::last_round(x[i], load(keys, rounds - 1)) ^ load(keys, rounds);
  });
}

inline auto one_key(const AesKey& key) {
  return [&key](size_t) { return &key; };
}

}  // namespace gcmcrypt::kernels::arm
