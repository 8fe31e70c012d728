// Two blocks in a register. vec128.h describes the operations.
#pragma once

#include "kernels/x86/vec128.h"

namespace gcmcrypt::kernels {
namespace {

struct Vec256 {
  static constexpr size_t kLanes = 2;
  static constexpr size_t kSize = 32;
  static constexpr size_t kRegisters = 16;
  static constexpr bool kHasXor3 = false;

  GCMCRYPT_INLINE static Vec256 zero() { return {_mm256_setzero_si256()}; }
  GCMCRYPT_INLINE static Vec256 load(const uint8_t* from) {
    return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))};
  }
  GCMCRYPT_INLINE void store(uint8_t* to) const { _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), raw); }

  GCMCRYPT_INLINE static Vec256 load_first(const uint8_t* from, size_t size) {
    if (size >= kSize) return load(from);
    if (size <= 16) return from_lanes({Vec128::load_first(from, size), Vec128::zero()});
    return from_lanes({Vec128::load(from), Vec128::load_first(from + 16, size - 16)});
  }
  GCMCRYPT_INLINE void store_first(uint8_t* to, size_t size) const {
    if (size >= kSize) return store(to);
    first_lane().store_first(to, size);
    if (size > 16) second_lane().store_first(to + 16, size - 16);
  }
  GCMCRYPT_INLINE Vec256 keep_first(size_t size) const {
    const __m256i limit = _mm256_set1_epi8(static_cast<char>(size < kSize ? size : kSize));
    const __m256i positions =
        _mm256_set_epi64x(0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    return {raw & _mm256_cmpgt_epi8(limit, positions)};
  }

  GCMCRYPT_INLINE static Vec256 broadcast(Vec128 block) { return {_mm256_broadcastsi128_si256(block.raw)}; }
  GCMCRYPT_INLINE static Vec256 from_lanes(const Vec128 (&lanes)[kLanes]) {
    return {_mm256_set_m128i(lanes[1].raw, lanes[0].raw)};
  }
  GCMCRYPT_INLINE static Vec256 in_first_lane(Vec128 block) { return {_mm256_zextsi128_si256(block.raw)}; }
  GCMCRYPT_INLINE static Vec256 in_last_lane(Vec128 block) { return from_lanes({Vec128::zero(), block}); }
  GCMCRYPT_INLINE static Vec256 lane_numbers(uint32_t first) {
    return {_mm256_set_epi64x(0, first + 1, 0, first)};
  }
  GCMCRYPT_INLINE Vec128 first_lane() const { return {_mm256_castsi256_si128(raw)}; }
  GCMCRYPT_INLINE Vec128 sum_of_lanes(Vec128 plus) const { return first_lane() ^ plus ^ second_lane(); }
  GCMCRYPT_INLINE Vec256 shift_in(Vec128 block) const { return from_lanes({block, first_lane()}); }
  GCMCRYPT_INLINE static void transpose(Vec256 (&rows)[kLanes]) {
    const __m256i first = _mm256_permute2x128_si256(rows[0].raw, rows[1].raw, 0x20);
    rows[1].raw = _mm256_permute2x128_si256(rows[0].raw, rows[1].raw, 0x31);
    rows[0].raw = first;
  }

  GCMCRYPT_INLINE Vec256 operator^(Vec256 other) const { return {raw ^ other.raw}; }
  GCMCRYPT_INLINE Vec256 xor3(Vec256 a, Vec256 b) const { return *this ^ (a ^ b); }
  GCMCRYPT_INLINE Vec256 add32(Vec256 other) const { return {_mm256_add_epi32(raw, other.raw)}; }
  GCMCRYPT_INLINE Vec256 reverse_bytes() const {
    constexpr int64_t kHigh = 0x0001020304050607, kLow = 0x08090a0b0c0d0e0f;
    return {_mm256_shuffle_epi8(raw, _mm256_set_epi64x(kHigh, kLow, kHigh, kLow))};
  }
  GCMCRYPT_INLINE Vec256 swap_halves() const { return {_mm256_shuffle_epi32(raw, 0x4e)}; }
  GCMCRYPT_INLINE Vec256 low_halves(Vec256 other) const { return {_mm256_unpacklo_epi64(raw, other.raw)}; }
  GCMCRYPT_INLINE Vec256 high_halves(Vec256 other) const { return {_mm256_unpackhi_epi64(raw, other.raw)}; }
  GCMCRYPT_INLINE Vec256 low_times_high(Vec256 other) const {
    return {_mm256_clmulepi64_epi128(raw, other.raw, 0x10)};
  }

  GCMCRYPT_INLINE Vec256 encrypt_round(Vec256 key) const { return {_mm256_aesenc_epi128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec256 encrypt_last(Vec256 key) const { return {_mm256_aesenclast_epi128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec256 decrypt_round(Vec256 key) const { return {_mm256_aesdec_epi128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec256 decrypt_last(Vec256 key) const { return {_mm256_aesdeclast_epi128(raw, key.raw)}; }

  GCMCRYPT_INLINE void pin() { asm volatile("" : "+x"(raw)); }
  GCMCRYPT_INLINE static void wipe_registers() {
    asm volatile(
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n vpxor %%xmm\\n, %%xmm\\n, %%xmm\\n\n .endr" ::
            : GCMCRYPT_LOW_REGISTERS, "memory");
  }

  __m256i raw;

 private:
  GCMCRYPT_INLINE Vec128 second_lane() const { return {_mm256_extracti128_si256(raw, 1)}; }
};

}  // namespace
}  // namespace gcmcrypt::kernels
