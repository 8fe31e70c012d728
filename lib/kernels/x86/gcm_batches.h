// GCM's whole batches, with AES and GHASH stitched into one loop so that the AES unit and the multiplier work
// at once.
#pragma once

#include "kernels/x86/ctr.h"
#include "kernels/x86/ghash.h"

namespace gcmcrypt::kernels {
namespace {

// Spreads a hash's steps evenly over `rounds` rounds, and takes those that fall to this one.
template <class Hash>
GCMCRYPT_INLINE void hash_beside_round(Hash& hash, size_t round, size_t rounds) {
  GCMCRYPT_UNROLL
  for (size_t step = 0; step < Hash::kSteps; ++step) {
    if (step * rounds / Hash::kSteps == round) hash.step(step);
  }
}

// Opening hashes each batch before it is overwritten. Sealing hashes the batch before `out`.
template <Direction kDirection, size_t kRounds, class V, class Counters>
GCMCRYPT_INLINE void stitched_batches(const GcmKey& key, Counters& counters, V& pending, const uint8_t* in,
                                      uint8_t* out, size_t size) {
  constexpr bool kSealing = kDirection == Direction::kEncrypt;
  constexpr size_t kBatchSize = kBatch * V::kSize, kMiddleRounds = kRounds - Counters::kNextRound;
  BatchHash<V> hash(key.hash, pending);
  if constexpr (kSealing) hash.load(out - kBatchSize);
  for (const uint8_t* const end = in + size; in != end; in += kBatchSize, out += kBatchSize) {
    V state[kBatch];
    counters.next(state);
    if constexpr (!kSealing) hash.load(in);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kMiddleRounds; ++i) {
      one_round<Direction::kEncrypt>(round_key<V>(key.aes, Counters::kNextRound + i), state);
      hash_beside_round(hash, i, kMiddleRounds);
    }
    const V last_key = round_key<V>(key.aes, kRounds);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kBatch; ++i) {
      const V input = kSealing ? V::load(in + i * V::kSize) : hash.text(i);
      state[i].encrypt_last(last_key ^ input).store(out + i * V::kSize);
    }
    if constexpr (kSealing) hash.load(out);
  }
}

// `size` is one or more whole batches. Sealing hashes a batch behind, since it must first make the
// ciphertext, and leaves the last one to its caller.
template <Direction kDirection, class V, class Counters>
GCMCRYPT_INLINE void gcm_batches(const GcmKey& key, Counters& counters, V& pending, const uint8_t* in,
                                 uint8_t* out, size_t size) {
  if constexpr (kDirection == Direction::kEncrypt) {
    constexpr size_t kBatchSize = kBatch * V::kSize;
    ctr_batch<V>(key.aes, counters, in, out);
    in += kBatchSize;
    out += kBatchSize;
    size -= kBatchSize;
  }
  if (key.aes.rounds == 14) [[likely]] {
    stitched_batches<kDirection, 14>(key, counters, pending, in, out, size);
  } else if (key.aes.rounds == 12) {
    stitched_batches<kDirection, 12>(key, counters, pending, in, out, size);
  } else {
    stitched_batches<kDirection, 10>(key, counters, pending, in, out, size);
  }
}

}  // namespace
}  // namespace gcmcrypt::kernels
