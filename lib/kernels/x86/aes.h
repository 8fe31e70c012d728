// The AES key schedule, the rounds on several vectors at once, and ECB.
//
// A round key is loaded each time that it is used. The load costs nothing beside eight rounds, and keys kept
// in registers would crowd something secret out onto the stack.
#pragma once

#include "kernels/x86/vec128.h"

namespace gcmcrypt::kernels {
namespace {

// Eight independent vectors fill two AES units that have a latency of four cycles.
inline constexpr size_t kBatch = 8;

enum class Direction { kEncrypt, kDecrypt };

// Each round key is stored four times over: on Zen 4 a load that broadcasts takes a cycle from the AES unit.
inline constexpr size_t kRoundKeyStride = 64;

template <class V>
GCMCRYPT_INLINE V round_key(const AesKey& key, size_t round) {
  return V::load(key.schedule + round * kRoundKeyStride);
}

GCMCRYPT_INLINE void set_round_key(AesKey& key, size_t round, Vec128 value) {
  GCMCRYPT_UNROLL
  for (size_t at = 0; at < kRoundKeyStride; at += kBlockSize)
    value.store(key.schedule + round * kRoundKeyStride + at);
}

// With four equal columns ShiftRows does nothing, which leaves the S-box.
GCMCRYPT_INLINE uint32_t substitute(uint32_t word) {
  const Vec128 columns{_mm_set1_epi32(static_cast<int>(word))};
  return static_cast<uint32_t>(_mm_cvtsi128_si32(columns.encrypt_last(Vec128::zero()).raw));
}

inline void expand_encryption_key(AesKey& expanded, ByteView key) {
  const size_t key_words = key.size() / 4;
  expanded.rounds = static_cast<unsigned>(key_words + 6);
  std::memcpy(expanded.schedule, key.data(), key.size());

  uint32_t word, earlier, round_constant = 1;
  std::memcpy(&word, key.data() + key.size() - 4, 4);
  for (size_t i = key_words, column = 0; i < 4 * (key_words + 7); ++i) {
    if (column == 0) {
      word = substitute(std::rotr(word, 8)) ^ round_constant;
      round_constant = round_constant << 1 ^ (round_constant >> 7) * 0x11b;
    } else if (key_words == 8 && column == 4) {
      word = substitute(word);
    }
    std::memcpy(&earlier, expanded.schedule + 4 * (i - key_words), 4);
    word ^= earlier;
    std::memcpy(expanded.schedule + 4 * i, &word, 4);
    if (++column == key_words) column = 0;
  }
  for (size_t round = expanded.rounds + 1; round-- != 0;) {
    set_round_key(expanded, round, Vec128::load(expanded.schedule + round * kBlockSize));
  }
}

// The keys of the equivalent inverse cipher, in the order of their use.
inline void expand_decryption_key(AesKey& expanded, ByteView key) {
  expand_encryption_key(expanded, key);
  for (size_t low = 0, high = expanded.rounds; low <= high; ++low, --high) {
    Vec128 a = round_key<Vec128>(expanded, low), b = round_key<Vec128>(expanded, high);
    if (low != 0) {
      a.raw = _mm_aesimc_si128(a.raw);
      b.raw = _mm_aesimc_si128(b.raw);
    }
    set_round_key(expanded, high, a);
    set_round_key(expanded, low, b);
  }
}

template <Direction kDirection, class V, size_t kCount>
GCMCRYPT_INLINE void one_round(V k, V (&state)[kCount]) {
  GCMCRYPT_UNROLL
  for (size_t i = 0; i < kCount; ++i) {
    state[i] = kDirection == Direction::kEncrypt ? state[i].encrypt_round(k) : state[i].decrypt_round(k);
    state[i].pin();
  }
}

// From round `first`, which is 1 or 3, up to but without the last.
template <Direction kDirection, class V, size_t kCount>
GCMCRYPT_INLINE void middle_rounds(const AesKey& key, size_t first, V (&state)[kCount]) {
  const size_t rounds = key.rounds;
  GCMCRYPT_UNROLL
  for (size_t round = first; round < 10; ++round) one_round<kDirection>(round_key<V>(key, round), state);
  GCMCRYPT_UNROLL
  for (size_t round = 10; round < 14; round += 2) {
    if (round < rounds) [[likely]] {
      one_round<kDirection>(round_key<V>(key, round), state);
      one_round<kDirection>(round_key<V>(key, round + 1), state);
    }
  }
}

template <Direction kDirection, class V, size_t kCount>
GCMCRYPT_INLINE void all_rounds(const AesKey& key, V (&state)[kCount]) {
  const V first = round_key<V>(key, 0);
  GCMCRYPT_UNROLL
  for (size_t i = 0; i < kCount; ++i) state[i] = state[i] ^ first;
  middle_rounds<kDirection>(key, 1, state);
  const V last = round_key<V>(key, key.rounds);
  GCMCRYPT_UNROLL
  for (size_t i = 0; i < kCount; ++i) {
    state[i] = kDirection == Direction::kEncrypt ? state[i].encrypt_last(last) : state[i].decrypt_last(last);
  }
}

GCMCRYPT_INLINE Vec128 encrypt_block(const AesKey& key, Vec128 block) {
  Vec128 state[] = {block};
  all_rounds<Direction::kEncrypt>(key, state);
  return state[0];
}

template <class V, Direction kDirection>
void ecb(const AesKey& key, const uint8_t* in, uint8_t* out, size_t blocks) {
  const size_t size = blocks * kBlockSize;
  size_t done = 0;
  for (; size - done >= kBatch * V::kSize; done += kBatch * V::kSize) {
    V state[kBatch];
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kBatch; ++i) state[i] = V::load(in + done + i * V::kSize);
    all_rounds<kDirection>(key, state);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kBatch; ++i) state[i].store(out + done + i * V::kSize);
  }
  for (; done < size; done += V::kSize) {
    V state[] = {V::load_first(in + done, size - done)};
    all_rounds<kDirection>(key, state);
    state[0].store_first(out + done, size - done);
  }
}

}  // namespace
}  // namespace gcmcrypt::kernels
