// Counter mode, and the batch of it that GCM shares.
#pragma once

#include "kernels/x86/counters.h"

namespace gcmcrypt::kernels {
namespace {

// The last round. The text joins the round key, off the chain of rounds.
template <class V>
GCMCRYPT_INLINE void finish_batch(V last_key, const V (&state)[kBatch], const uint8_t* in, uint8_t* out) {
  GCMCRYPT_UNROLL
  for (size_t i = 0; i < kBatch; ++i) {
    state[i].encrypt_last(last_key ^ V::load(in + i * V::kSize)).store(out + i * V::kSize);
  }
}

template <class V, class Counters>
GCMCRYPT_INLINE void ctr_batch(const AesKey& key, Counters& counters, const uint8_t* in, uint8_t* out) {
  V state[kBatch];
  counters.next(state);
  middle_rounds<Direction::kEncrypt>(key, Counters::kNextRound, state);
  finish_batch(round_key<V>(key, key.rounds), state, in, out);
}

// Up to kCount vectors.
template <class V, size_t kCount>
GCMCRYPT_INLINE void ctr_group(const AesKey& key, PlainCounters<V>& counters, const uint8_t* in, uint8_t* out,
                               size_t size) {
  V state[kCount];
  counters.next(state);
  middle_rounds<Direction::kEncrypt>(key, PlainCounters<V>::kNextRound, state);
  const V last_key = round_key<V>(key, key.rounds);
  GCMCRYPT_UNROLL
  for (size_t i = 0; i < kCount; ++i) {
    const size_t at = i * V::kSize;
    if (at < size) {
      const V input = V::load_first(in + at, size - at);
      state[i].encrypt_last(last_key ^ input).store_first(out + at, size - at);
    }
  }
}

// What is left after the whole batches, in the smallest groups that cover it.
template <class V>
GCMCRYPT_INLINE void ctr_tail(const AesKey& key, PlainCounters<V>& counters, const uint8_t* in, uint8_t* out,
                              size_t size) {
  constexpr size_t kFew = V::kLanes == 1 ? 2 : 1;
  size_t done = 0;
  for (; done + 2 * V::kSize < size; done += 4 * V::kSize) {
    ctr_group<V, 4>(key, counters, in + done, out + done, size - done);
  }
  for (; done < size; done += kFew * V::kSize) {
    ctr_group<V, kFew>(key, counters, in + done, out + done, size - done);
  }
}

template <class V>
[[gnu::noinline]] void ctr_plain(const AesKey& key, const Block& counter, size_t ahead, const uint8_t* in,
                                 uint8_t* out, size_t size) {
  PlainCounters<V> counters(key, counter, ahead);
  size_t done = 0;
  for (; size - done >= kBatch * V::kSize; done += kBatch * V::kSize)
    ctr_batch<V>(key, counters, in + done, out + done);
  ctr_tail<V>(key, counters, in + done, out + done, size - done);
}

// `size` is whole batches, and the counter ends in kFirstCachedCounter.
template <class V>
[[gnu::noinline]] void ctr_cached(const AesKey& key, const Block& counter, const uint8_t* in, uint8_t* out,
                                  size_t size) {
  CounterCache cache;
  fill_counter_cache<V>(cache, key, counter);
  CachedCounters<V> counters(key, cache, counter);
  for (size_t done = 0; done < size; done += kBatch * V::kSize)
    ctr_batch<V>(key, counters, in + done, out + done);
  wipe(&cache, sizeof cache);
}

template <class V>
void ctr(const AesKey& key, const Block& first_counter, const uint8_t* in, uint8_t* out, size_t size) {
  size_t done = 0;
  // A table pays for itself after two pages, and up to one more goes by before the counter is in step with
  // it.
  if (size >= 3 * sizeof(CounterCache)) {
    const size_t head = static_cast<uint8_t>(kFirstCachedCounter - first_counter.back()) * kBlockSize;
    ctr_plain<V>(key, first_counter, 0, in, out, head);
    Block counter;
    load_counter(first_counter, head / kBlockSize).reverse_bytes().store(counter.data());
    done = size - (size - head) % (kBatch * V::kSize);
    ctr_cached<V>(key, counter, in + head, out + head, done - head);
  }
  ctr_plain<V>(key, first_counter, done / kBlockSize, in + done, out + done, size - done);
}

}  // namespace
}  // namespace gcmcrypt::kernels
