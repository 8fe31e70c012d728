// Sources of AES states for counter mode.
//
// Cached rounds. The counter's last byte b enters round 1 in column 0, with block bytes 0, 5 and 10, and
// round 2 is a XOR of one term for each column. So the state R after round 2 splits:
//
//     R(block ending in b) = R(block ending in 0) XOR T[b]
//
// The first term lasts for a page of 256 blocks, and T while the key and those three bytes do. One XOR then
// replaces the increment, the byte swap, the whitening and two rounds.
#pragma once

#include "kernels/x86/aes.h"

namespace gcmcrypt::kernels {
namespace {

// Counters are kept with their bytes reversed, where adding to the low 32 bits wraps as GCM does.
GCMCRYPT_INLINE Vec128 load_counter(const Block& block, size_t ahead) {
  return Vec128::load(block.data()).reverse_bytes().add32(Vec128::of(0, static_cast<uint32_t>(ahead)));
}

// Counts from any block.
template <class V>
class PlainCounters {
 public:
  static constexpr size_t kNextRound = 1;

  // The first counter is `ahead` after `block`.
  GCMCRYPT_INLINE PlainCounters(const AesKey& key, const Block& block, size_t ahead)
      : key_(key),
        counters_(V::broadcast(Vec128::load(block.data()))
                      .reverse_bytes()
                      .add32(V::lane_numbers(static_cast<uint32_t>(ahead)))) {}

  template <size_t kCount>
  GCMCRYPT_INLINE void next(V (&state)[kCount]) {
    const V whitening = round_key<V>(key_, 0);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kCount; ++i) {
      state[i] = counters_.reverse_bytes() ^ whitening;
      counters_ = counters_.add32(V::broadcast(Vec128::of(0, V::kLanes)));
      counters_.pin();
    }
  }

 private:
  const AesKey& key_;
  V counters_;
};

// Counts from J0. After a 96-bit IV, the block before each batch ends in 1 plus a multiple of the batch's
// length, so until the count passes the next multiple, a counter is that block XOR a constant.
template <class V, bool kOnlyBatch>
class GcmCounters {
 public:
  static constexpr size_t kNextRound = 1;

  GCMCRYPT_INLINE GcmCounters(const AesKey& key, const PreCounter& j0)
      : key_(key), from_96_bits_(j0.from_96_bits) {
    const uint8_t* block = j0.data();
    asm("" : "+r"(block));  // or GCC shares another load, and broadcasts by a slower shuffle
    j0_ = V::broadcast(Vec128::load(block));
    before_ = j0_.reverse_bytes();
  }

  // Each group of vectors is a batch, but the last may be shorter.
  template <size_t kCount>
  GCMCRYPT_INLINE void next(V (&state)[kCount]) {
    const V whitening = round_key<V>(key_, 0);
    if (!from_96_bits_) [[unlikely]] {
      GCMCRYPT_UNROLL
      for (size_t i = 0; i < kCount; ++i) state[i] = counted(i) ^ whitening;
    } else if constexpr (kOnlyBatch) {
      GCMCRYPT_UNROLL
      for (size_t i = 0; i < kCount; ++i) state[i] = change(i).xor3(j0_, whitening);
    } else {
      V whitened = before_.reverse_bytes() ^ whitening;
      whitened.pin();
      GCMCRYPT_UNROLL
      for (size_t i = 0; i < kCount; ++i)
        state[i] = i < (kBlocks - 2) / V::kLanes ? whitened ^ change(i) : counted(i) ^ whitening;
    }
    before_ = before_.add32(V::broadcast(Vec128::of(0, kBlocks)));
  }

 private:
  static constexpr size_t kBlocks = kBatch * V::kLanes;

  alignas(64) static constexpr auto kChanges = [] {
    std::array<uint8_t, kBlocks * kBlockSize> changes{};
    for (size_t block = 1; block <= kBlocks; ++block)
      changes[block * kBlockSize - 1] = static_cast<uint8_t>(1 ^ (1 + block));
    return changes;
  }();

  GCMCRYPT_INLINE static V change(size_t vector) { return V::load(kChanges.data() + vector * V::kSize); }

  GCMCRYPT_INLINE V counted(size_t vector) const {
    return before_.add32(V::lane_numbers(static_cast<uint32_t>(1 + vector * V::kLanes))).reverse_bytes();
  }

  const AesKey& key_;
  bool from_96_bits_;
  V j0_;
  V before_;  // the block before the next batch, reversed
};

// GCM's text starts at counter 2, so the table starts at T[2] and its last two entries are on the next page.
inline constexpr size_t kFirstCachedCounter = 2;

GCMCRYPT_INLINE Vec128 ending_in_zero(Vec128 block) { return block.keep_first(kBlockSize - 1); }

GCMCRYPT_INLINE Vec128 page_term(const AesKey& key, Vec128 block) {
  const Vec128 whitened = ending_in_zero(block) ^ round_key<Vec128>(key, 0);
  return whitened.encrypt_round(round_key<Vec128>(key, 1)).encrypt_round(round_key<Vec128>(key, 2));
}

template <class V>
void fill_counter_cache(CounterCache& cache, const AesKey& key, const Block& counter) {
  const Vec128 block = Vec128::load(counter.data());
  const V whitened = V::broadcast(ending_in_zero(block)) ^ round_key<V>(key, 0);
  const V first_key = round_key<V>(key, 1);
  // Round 2 with R(block ending in 0) added to its key yields T itself.
  const V second_key = round_key<V>(key, 2) ^ V::broadcast(page_term(key, block));
  // Only the last byte counts, and its carry falls off the end.
  V last_bytes = V::lane_numbers(kFirstCachedCounter).reverse_bytes();
  for (size_t at = 0; at < sizeof cache.terms; at += V::kSize) {
    (whitened ^ last_bytes).encrypt_round(first_key).encrypt_round(second_key).store(cache.terms + at);
    last_bytes = last_bytes.add32(V::broadcast(Vec128::of(uint64_t{V::kLanes} << 56, 0)));
  }
}

// Counts from the block that is like `counter` but ends in kFirstCachedCounter. Each group of vectors is a
// batch, but the last may be shorter.
template <class V>
class CachedCounters {
 public:
  static constexpr size_t kNextRound = 3;

  GCMCRYPT_INLINE CachedCounters(const AesKey& key, const CounterCache& cache, const Block& counter)
      : key_(key),
        cache_(cache),
        counter_(counter),
        page_term_(V::broadcast(page_term(key, Vec128::load(counter.data())))) {}

  template <size_t kCount>
  GCMCRYPT_INLINE void next(V (&state)[kCount]) {
    const uint8_t* terms = cache_.terms + done_ % sizeof cache_.terms;
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kCount; ++i) state[i] = page_term_ ^ V::load(terms + i * V::kSize);
    done_ += kBatch * V::kSize;
    if (kCount > kFirstOnNextPage && done_ % sizeof cache_.terms == 0) [[unlikely]]
      turn_page(state);
  }

 private:
  // In a page's last batch, the first vector with a block of the next page.
  static constexpr size_t kFirstOnNextPage = (kBatch * V::kLanes - kFirstCachedCounter) / V::kLanes;

  template <size_t kCount>
  GCMCRYPT_INLINE void turn_page(V (&state)[kCount]) {
    const Vec128 block = load_counter(counter_, done_ / kBlockSize).reverse_bytes();
    const V change = page_term_ ^ V::broadcast(page_term(key_, block));
    page_term_ = page_term_ ^ change;
    if constexpr (V::kLanes > kFirstCachedCounter) {
      state[kCount - 1] =
          state[kCount - 1].xor3(change, change.keep_first(V::kSize - kFirstCachedCounter * kBlockSize));
    } else {
      GCMCRYPT_UNROLL
      for (size_t i = kFirstOnNextPage; i < kCount; ++i) state[i] = state[i] ^ change;
    }
  }

  const AesKey& key_;
  const CounterCache& cache_;
  const Block& counter_;
  V page_term_;
  size_t done_ = 0;  // bytes
};

}  // namespace
}  // namespace gcmcrypt::kernels
