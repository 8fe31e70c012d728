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
// ciphertext.
template <Direction kDirection, class V, class Counters>
GCMCRYPT_INLINE void gcm_batches(const GcmKey& key, Counters counters, V& pending, const uint8_t* in,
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
  if constexpr (kSealing) BatchHash<V>(key.hash, out - kBatchSize, pending).all_steps();
}

template <Direction kDirection, class V>
struct CiphertextHasher {
  GCMCRYPT_INLINE void observe(V input, V output, size_t size) {
    hash.add_text(kDirection == Direction::kEncrypt ? output.keep_first(size) : input);
  }
  TailHash<V> hash;
};

// The text after `done` bytes, and the tag. A short record takes this path alone, with a single fold.
template <Direction kDirection, class V>
GCMCRYPT_INLINE Block gcm_tail(const GcmKey& key, const Block& j0, V pending, size_t aad_size, ByteView in,
                               uint8_t* out, size_t done) {
  const size_t size = in.size() - done;
  CiphertextHasher<kDirection, V> hasher{{key.hash, size, 2}};
  aad_size + done != 0 ? hasher.hash.add_pending(pending) : hasher.hash.skip_pending();
  ctr_tail(key.aes, PlainCounters<V>(key.aes, load_counter(j0, 1 + done / kBlockSize)), in.data() + done,
           out + done, size, hasher);

  Products<Vec128> sum = hasher.hash.sum();
  sum.add(Vec128::of(8 * aad_size, 8 * in.size()), Powers<V>::template in_all_lanes<Vec128>(key.hash, 1));
  const Vec128 tag = sum.reduce().reverse_bytes() ^ encrypt_block(key.aes, Vec128::load(j0.data()));
  const uint64_t words[] = {static_cast<uint64_t>(tag.raw[0]), static_cast<uint64_t>(tag.raw[1])};
  return std::bit_cast<Block>(words);
}

template <class V, Direction kDirection>
Block gcm(const GcmKey& key, const Block& j0, ByteView aad, ByteView in, uint8_t* out) {
  V pending = V::zero();
  if (!aad.empty())
    pending = V::in_last_lane(hash_text<V>(key.hash, Vec128::zero(), aad.data(), aad.size(), 0));
  const size_t bulk = in.size() - in.size() % (kBatch * V::kSize);
  if (bulk != 0)
    gcm_batches<kDirection>(key, PlainCounters<V>(key.aes, load_counter(j0, 1)), pending, in.data(), out,
                            bulk);
  const Block tag = gcm_tail<kDirection>(key, j0, pending, aad.size(), in, out, bulk);
  V::wipe_registers();
  return tag;
}

template <class V, Direction kDirection>
Block gcm_cached(const GcmKey& key, const CounterCache& cache, const Block& j0, ByteView in, uint8_t* out) {
  V pending = V::zero();
  const size_t bulk = in.size() - in.size() % (kBatch * V::kSize);
  if (bulk != 0)
    gcm_batches<kDirection>(key, CachedCounters<V>(key.aes, cache, j0), pending, in.data(), out, bulk);
  const Block tag = gcm_tail<kDirection>(key, j0, pending, 0, in, out, bulk);
  V::wipe_registers();
  return tag;
}

}  // namespace
}  // namespace gcmcrypt::kernels
