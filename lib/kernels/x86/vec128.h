// One block in a register. Vec256 and Vec512 have the same operations, on each of their 128-bit lanes.
#pragma once

#include "kernels/x86/target.h"

namespace gcmcrypt::kernels {
namespace {

struct Vec128 {
  static constexpr size_t kLanes = 1;
  static constexpr size_t kSize = 16;
  static constexpr size_t kRegisters = 16;
  static constexpr bool kHasXor3 = false;

  GCMCRYPT_INLINE static Vec128 zero() { return {_mm_setzero_si128()}; }
  GCMCRYPT_INLINE static Vec128 of(uint64_t high, uint64_t low) {
    return {_mm_set_epi64x(static_cast<int64_t>(high), static_cast<int64_t>(low))};
  }
  GCMCRYPT_INLINE static Vec128 load(const uint8_t* from) {
    return {_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))};
  }
  GCMCRYPT_INLINE void store(uint8_t* to) const { _mm_storeu_si128(reinterpret_cast<__m128i*>(to), raw); }

  // These three take the first `size` bytes, or all if there are no more. The rest is zero, or untouched.
  GCMCRYPT_INLINE static Vec128 load_first(const uint8_t* from, size_t size) {
    if (size >= kSize) return load(from);
    return size > 8 ? of(load_word(from + 8, size - 8), load_word(from, 8)) : of(0, load_word(from, size));
  }
  GCMCRYPT_INLINE void store_first(uint8_t* to, size_t size) const {
    if (size >= kSize) return store(to);
    store_word(to, size, static_cast<uint64_t>(_mm_cvtsi128_si64(raw)));
    if (size > 8) store_word(to + 8, size - 8, static_cast<uint64_t>(_mm_extract_epi64(raw, 1)));
  }
  GCMCRYPT_INLINE Vec128 keep_first(size_t size) const {
    const __m128i limit = _mm_set1_epi8(static_cast<char>(size < kSize ? size : kSize));
    return {raw & _mm_cmpgt_epi8(limit, of(0x0f0e0d0c0b0a0908, 0x0706050403020100).raw)};
  }

  // Between blocks and lanes. Lanes that are not named are zero.
  GCMCRYPT_INLINE static Vec128 broadcast(Vec128 block) { return block; }
  GCMCRYPT_INLINE static Vec128 from_lanes(const Vec128 (&lanes)[kLanes]) { return lanes[0]; }
  GCMCRYPT_INLINE static Vec128 in_first_lane(Vec128 block) { return block; }
  GCMCRYPT_INLINE static Vec128 in_last_lane(Vec128 block) { return block; }
  GCMCRYPT_INLINE static Vec128 lane_numbers(uint32_t first) { return of(0, first); }
  GCMCRYPT_INLINE Vec128 first_lane() const { return *this; }
  GCMCRYPT_INLINE Vec128 sum_of_lanes(Vec128 plus) const { return *this ^ plus; }
  // Moves each lane up by one, and `block` into the first.
  GCMCRYPT_INLINE Vec128 shift_in(Vec128 block) const { return block; }
  GCMCRYPT_INLINE static void transpose(Vec128 (&)[kLanes]) {}

  GCMCRYPT_INLINE Vec128 operator^(Vec128 other) const { return {raw ^ other.raw}; }
  GCMCRYPT_INLINE Vec128 xor3(Vec128 a, Vec128 b) const { return *this ^ (a ^ b); }
  GCMCRYPT_INLINE Vec128 add32(Vec128 other) const { return {_mm_add_epi32(raw, other.raw)}; }
  GCMCRYPT_INLINE Vec128 reverse_bytes() const {
    return {_mm_shuffle_epi8(raw, of(0x0001020304050607, 0x08090a0b0c0d0e0f).raw)};
  }
  GCMCRYPT_INLINE Vec128 swap_halves() const { return {_mm_shuffle_epi32(raw, 0x4e)}; }
  GCMCRYPT_INLINE Vec128 low_halves(Vec128 other) const { return {_mm_unpacklo_epi64(raw, other.raw)}; }
  GCMCRYPT_INLINE Vec128 high_halves(Vec128 other) const { return {_mm_unpackhi_epi64(raw, other.raw)}; }

  // The carry-less product of this low half and the other's high half.
  GCMCRYPT_INLINE Vec128 low_times_high(Vec128 other) const {
    return {_mm_clmulepi64_si128(raw, other.raw, 0x10)};
  }

  GCMCRYPT_INLINE Vec128 encrypt_round(Vec128 key) const { return {_mm_aesenc_si128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec128 encrypt_last(Vec128 key) const { return {_mm_aesenclast_si128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec128 decrypt_round(Vec128 key) const { return {_mm_aesdec_si128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec128 decrypt_last(Vec128 key) const { return {_mm_aesdeclast_si128(raw, key.raw)}; }

  // Makes the compiler finish this value here, in the order of the source. It emits nothing.
  GCMCRYPT_INLINE void pin() { asm volatile("" : "+x"(raw)); }

  GCMCRYPT_INLINE static void wipe_registers() { wipe_low_registers(); }

  __m128i raw;

 private:
  // Not memcpy: around a call, the compiler would save live key stream on the stack.
  GCMCRYPT_INLINE static uint64_t load_word(const uint8_t* from, size_t size) {
    uint64_t word = 0;
    if (size >= 8) {
      std::memcpy(&word, from, 8);
    } else {
      while (size != 0) word = word << 8 | from[--size];
    }
    return word;
  }
  GCMCRYPT_INLINE static void store_word(uint8_t* to, size_t size, uint64_t word) {
    if (size >= 8) {
      std::memcpy(to, &word, 8);
    } else {
      for (size_t i = 0; i < size; ++i, word >>= 8) to[i] = static_cast<uint8_t>(word);
    }
  }
};

}  // namespace
}  // namespace gcmcrypt::kernels
