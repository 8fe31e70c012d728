// Four blocks in a register. vec128.h describes the operations.
#pragma once

#include "kernels/x86/vec256.h"

namespace gcmcrypt::kernels {
namespace {

// Where an intrinsic has a mask of all ones, GCC 12 warns falsely about the form without a mask.
struct Vec512 {
  static constexpr size_t kLanes = 4;
  static constexpr size_t kSize = 64;
  static constexpr size_t kRegisters = 32;
  static constexpr bool kHasXor3 = true;

  GCMCRYPT_INLINE static Vec512 zero() { return {_mm512_setzero_si512()}; }
  GCMCRYPT_INLINE static Vec512 load(const uint8_t* from) { return {_mm512_loadu_si512(from)}; }
  GCMCRYPT_INLINE void store(uint8_t* to) const { _mm512_storeu_si512(to, raw); }

  GCMCRYPT_INLINE static Vec512 load_first(const uint8_t* from, size_t size) {
    return size >= kSize ? load(from) : Vec512{_mm512_maskz_loadu_epi8(first_bits(size), from)};
  }
  GCMCRYPT_INLINE void store_first(uint8_t* to, size_t size) const {
    size >= kSize ? store(to) : _mm512_mask_storeu_epi8(to, first_bits(size), raw);
  }
  GCMCRYPT_INLINE Vec512 keep_first(size_t size) const {
    return size >= kSize ? *this : Vec512{_mm512_maskz_mov_epi8(first_bits(size), raw)};
  }

  GCMCRYPT_INLINE static Vec512 broadcast(Vec128 block) {
    return {_mm512_maskz_broadcast_i32x4(0xffff, block.raw)};
  }
  GCMCRYPT_INLINE static Vec512 from_lanes(const Vec128 (&lanes)[kLanes]) {
    const __m512i low = _mm512_castsi256_si512(Vec256::from_lanes({lanes[0], lanes[1]}).raw);
    return {_mm512_maskz_inserti64x4(0xff, low, Vec256::from_lanes({lanes[2], lanes[3]}).raw, 1)};
  }
  GCMCRYPT_INLINE static Vec512 in_first_lane(Vec128 block) { return {_mm512_zextsi128_si512(block.raw)}; }
  GCMCRYPT_INLINE static Vec512 in_last_lane(Vec128 block) {
    return {_mm512_maskz_broadcast_i32x4(0xf000, block.raw)};
  }
  GCMCRYPT_INLINE static Vec512 lane_numbers(uint32_t first) {
    return {_mm512_set_epi64(0, first + 3, 0, first + 2, 0, first + 1, 0, first)};
  }
  GCMCRYPT_INLINE Vec128 first_lane() const { return {__builtin_shufflevector(raw, raw, 0, 1)}; }
  GCMCRYPT_INLINE Vec128 sum_of_lanes(Vec128 plus) const {
    return {_mm_ternarylogic_epi64(_mm_ternarylogic_epi64(plus.raw, first_lane().raw, lane<1>(), 0x96),
                                   lane<2>(), lane<3>(), 0x96)};
  }
  GCMCRYPT_INLINE Vec512 shift_in(Vec128 block) const {
    return {_mm512_maskz_alignr_epi64(0xff, raw, broadcast(block).raw, 6)};
  }
  GCMCRYPT_INLINE static void transpose(Vec512 (&rows)[kLanes]) {
    const Vec512 a = pick<0x44>(rows[0], rows[1]), b = pick<0xee>(rows[0], rows[1]);
    const Vec512 c = pick<0x44>(rows[2], rows[3]), d = pick<0xee>(rows[2], rows[3]);
    rows[0] = pick<0x88>(a, c);
    rows[1] = pick<0xdd>(a, c);
    rows[2] = pick<0x88>(b, d);
    rows[3] = pick<0xdd>(b, d);
  }

  GCMCRYPT_INLINE Vec512 operator^(Vec512 other) const { return {raw ^ other.raw}; }
  GCMCRYPT_INLINE Vec512 xor3(Vec512 a, Vec512 b) const {
    return {_mm512_ternarylogic_epi64(raw, a.raw, b.raw, 0x96)};
  }
  GCMCRYPT_INLINE Vec512 add32(Vec512 other) const { return {_mm512_add_epi32(raw, other.raw)}; }
  GCMCRYPT_INLINE Vec512 reverse_bytes() const {
    constexpr int64_t kHigh = 0x0001020304050607, kLow = 0x08090a0b0c0d0e0f;
    return {_mm512_shuffle_epi8(raw, _mm512_set4_epi64(kHigh, kLow, kHigh, kLow))};
  }
  GCMCRYPT_INLINE Vec512 swap_halves() const {
    return {_mm512_maskz_shuffle_epi32(0xffff, raw, _MM_PERM_BADC)};
  }
  GCMCRYPT_INLINE Vec512 low_halves(Vec512 other) const {
    return {_mm512_maskz_unpacklo_epi64(0xff, raw, other.raw)};
  }
  GCMCRYPT_INLINE Vec512 high_halves(Vec512 other) const {
    return {_mm512_maskz_unpackhi_epi64(0xff, raw, other.raw)};
  }
  GCMCRYPT_INLINE Vec512 low_times_high(Vec512 other) const {
    return {_mm512_clmulepi64_epi128(raw, other.raw, 0x10)};
  }

  GCMCRYPT_INLINE Vec512 encrypt_round(Vec512 key) const { return {_mm512_aesenc_epi128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec512 encrypt_last(Vec512 key) const { return {_mm512_aesenclast_epi128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec512 decrypt_round(Vec512 key) const { return {_mm512_aesdec_epi128(raw, key.raw)}; }
  GCMCRYPT_INLINE Vec512 decrypt_last(Vec512 key) const { return {_mm512_aesdeclast_epi128(raw, key.raw)}; }

  GCMCRYPT_INLINE void pin() { asm volatile("" : "+v"(raw)); }
  GCMCRYPT_INLINE static void wipe_registers() {
    Vec256::wipe_registers();
    wipe_high_registers();
  }

  __m512i raw;

 private:
  GCMCRYPT_INLINE static uint64_t first_bits(size_t count) {
    return _bzhi_u64(~uint64_t{0}, static_cast<unsigned>(count));
  }

  template <int kNumber>
  GCMCRYPT_INLINE __m128i lane() const {
    return _mm512_maskz_extracti32x4_epi32(0xf, raw, kNumber);
  }

  // Two lanes of `a`, then two of `b`, each named by two bits.
  template <int kLaneNumbers>
  GCMCRYPT_INLINE static Vec512 pick(Vec512 a, Vec512 b) {
    return {_mm512_maskz_shuffle_i64x2(0xff, a.raw, b.raw, kLaneNumbers)};
  }
};

}  // namespace
}  // namespace gcmcrypt::kernels
