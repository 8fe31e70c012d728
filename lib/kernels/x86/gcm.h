// GCM, with AES and GHASH stitched into one loop so that the AES unit and the multiplier work at once.
#pragma once

#include "kernels/x86/ctr.h"
#include "kernels/x86/ghash.h"

namespace gcmcrypt::kernels {
namespace {

// Encrypts one batch while it hashes another, or the same one before it is overwritten.
template <size_t kRounds, class V, class Counters>
GCMCRYPT_INLINE void stitched_batch(const AesKey& key, Counters& counters, BatchHash<V> hash,
                                    const uint8_t* in, uint8_t* out) {
  constexpr size_t kMiddleRounds = kRounds - Counters::kNextRound;
  V state[kBatch];
  counters.next(state);
  GCMCRYPT_UNROLL
  for (size_t i = 0; i < kMiddleRounds; ++i) {
    one_round<Direction::kEncrypt>(key, Counters::kNextRound + i, state);
    GCMCRYPT_UNROLL
    for (size_t step = 0; step < BatchHash<V>::kSteps; ++step) {
      if (step * kMiddleRounds / BatchHash<V>::kSteps == i) hash.step(step);
    }
  }
  finish_batch(round_key<V>(key, kRounds), state, in, out);
}

// `size` is one or more whole batches. Sealing hashes a batch behind, since it must first make the
// ciphertext, and leaves the last one to its caller.
template <Direction kDirection, class V, class Counters>
GCMCRYPT_INLINE void gcm_batches(const GcmKey& key, Counters& counters, V& pending, const uint8_t* in,
                                 uint8_t* out, size_t size) {
  constexpr size_t kBatchSize = kBatch * V::kSize;
  constexpr bool kSealing = kDirection == Direction::kEncrypt;
  const uint8_t* const end = in + size;
  if constexpr (kSealing) {
    ctr_batch<V>(key.aes, counters, in, out);
    in += kBatchSize;
    out += kBatchSize;
  }
  for (const unsigned rounds = key.aes.rounds; in != end; in += kBatchSize, out += kBatchSize) {
    const BatchHash<V> hash(key.hash, kSealing ? out - kBatchSize : in, pending);
    if (rounds == 14) [[likely]] {
      stitched_batch<14>(key.aes, counters, hash, in, out);
    } else if (rounds == 12) {
      stitched_batch<12>(key.aes, counters, hash, in, out);
    } else {
      stitched_batch<10>(key.aes, counters, hash, in, out);
    }
  }
}

template <Direction kDirection, class V>
struct CiphertextHasher {
  GCMCRYPT_INLINE void observe(V input, V output, size_t size) {
    hash.add_text(kDirection == Direction::kEncrypt ? output.keep_first(size) : input);
  }
  TailHash<V> hash;
};

// A short record has no batches, and so a single fold.
template <class V, Direction kDirection, class Counters>
GCMCRYPT_INLINE Block gcm_with(const GcmKey& key, Counters counters, const Block& j0, V pending,
                               size_t aad_size, ByteView in, uint8_t* out) {
  const size_t tail = in.size() % (kBatch * V::kSize), bulk = in.size() - tail;
  if (bulk != 0) gcm_batches<kDirection>(key, counters, pending, in.data(), out, bulk);

  const Vec128 mask = encrypt_block(key.aes, Vec128::load(j0.data()));
  CiphertextHasher<kDirection, V> hasher{{key.hash, tail, 2}};
  ctr_tail<V>(key.aes, counters, in.data() + bulk, out + bulk, tail, hasher);
  if (kDirection == Direction::kEncrypt && bulk != 0) {
    BatchHash<V>(key.hash, out + bulk - kBatch * V::kSize, pending).all_steps();
  }
  if (bulk + aad_size != 0) hasher.hash.add_pending(pending);

  Products<Vec128> sum = hasher.hash.sum();
  sum.add(Vec128::of(8 * aad_size, 8 * in.size()), Powers<V>::template descending<Vec128>(key.hash, 1));
  const Vec128 tag = sum.reduce().reverse_bytes() ^ mask;
  const uint64_t words[] = {static_cast<uint64_t>(tag.raw[0]), static_cast<uint64_t>(tag.raw[1])};
  return std::bit_cast<Block>(words);
}

template <class V, Direction kDirection>
GCMCRYPT_INLINE Block gcm(const GcmKey& key, const Block& j0, ByteView aad, ByteView in, uint8_t* out) {
  V pending = V::zero();
  if (aad.size() > kBlockSize) {
    pending = V::in_last_lane(hash_text<V>(key.hash, Vec128::zero(), aad.data(), aad.size(), 0));
  } else if (!aad.empty()) {
    pending = V::in_last_lane(Vec128::load_first(aad.data(), aad.size()).reverse_bytes());
  }
  PlainCounters<V> counters(key.aes, load_counter(j0, 1));
  return gcm_with<V, kDirection>(key, counters, j0, pending, aad.size(), in, out);
}

template <class V, Direction kDirection>
GCMCRYPT_INLINE Block gcm_cached(const GcmKey& key, const CounterCache& cache, const Block& j0, ByteView in,
                                 uint8_t* out) {
  return gcm_with<V, kDirection>(key, CachedCounters<V>(key.aes, cache, j0), j0, V::zero(), 0, in, out);
}

}  // namespace
}  // namespace gcmcrypt::kernels
