// GCM: hashes the AAD, and picks the code for the text's size.
#pragma once

#include "kernels/x86/gcm_tail.h"
#include "kernels/x86/wiping.h"

namespace gcmcrypt::kernels {
namespace {

// The tail after `bulk` bytes of batches, which takes between kLeast and kMost vectors.
template <Direction kDirection, size_t kLeast, size_t kMost, class V, class Counters>
GCMCRYPT_INLINE Block tail_after_batches(const Message& message, Counters& counters, V pending, size_t bulk) {
  constexpr size_t kMiddle = (kLeast + kMost) / 2;
  if constexpr (kLeast == kMost) {
    return gcm_tail<kDirection, kLeast, true>(message, counters, pending, bulk);
  } else if (message.in.size() - bulk <= kMiddle * V::kSize) {
    return tail_after_batches<kDirection, kLeast, kMiddle>(message, counters, pending, bulk);
  } else {
    return tail_after_batches<kDirection, kMiddle + 1, kMost>(message, counters, pending, bulk);
  }
}

// The text is empty, or has at least a batch.
template <class V, Direction kDirection, class Counters>
GCMCRYPT_INLINE Block gcm_in_batches(const Message& message, Counters counters) {
  V pending = V::in_last_lane(message.aad_hash);
  const GcmKey& key = message.key;
  const size_t size = message.in.size(), bulk = size - size % (kBatch * V::kSize);
  if (bulk != 0) gcm_batches<kDirection>(key, counters, pending, message.in.data(), message.out, bulk);
  if (bulk != size) return tail_after_batches<kDirection, 1, kBatch>(message, counters, pending, bulk);

  const Vec128 mask = encrypt_block(key.aes, Vec128::load(message.j0.data()));
  if (kDirection == Direction::kEncrypt && bulk != 0) {
    BatchHash<V>(key.hash, pending).absorb(message.out + bulk - kBatch * V::kSize);
  }
  TailHash<V> hash = start_tail_hash<V, true>(message, 0);
  hash.add_pending(pending);
  return make_tag(hash, mask);
}

// For a text of kCount vectors or, if that is zero, for gcm_in_batches. All arguments come in registers.
template <class V, Direction kDirection, size_t kCount>
GCMCRYPT_INLINE Block gcm_text(const GcmKey& key, const PreCounter& j0, size_t aad_size, uint8_t* out,
                               ByteView in, Vec128 aad_hash) {
  const Message message{key, j0, aad_size, aad_hash, in, out};
  GcmCounters<V, kCount != 0> counters(key.aes, j0);
  if constexpr (kCount == 0) {
    return gcm_in_batches<V, kDirection>(message, counters);
  } else {
    return gcm_tail<kDirection, kCount, false>(message, counters, V::zero(), 0);
  }
}

template <class V, Direction kDirection, size_t... kCounts>
GCMCRYPT_INLINE auto gcm_text_among(size_t size, std::index_sequence<kCounts...>) {
  static constexpr decltype(&gcm_text<V, kDirection, 0>) kByCount[] = {
      Wiping<V, gcm_text<V, kDirection, kCounts>>::call...};
  return kByCount[size <= kBatch * V::kSize ? (size + V::kSize - 1) / V::kSize : 0];
}

template <class V, Direction kDirection>
GCMCRYPT_INLINE auto gcm_text_for(size_t size) {
  return gcm_text_among<V, kDirection>(size, std::make_index_sequence<kBatch + 1>());
}

template <class V, Direction kDirection>
GCMCRYPT_INLINE Block gcm_with_long_aad(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in,
                                        uint8_t* out) {
  const Vec128 hash = hash_text<V>(key.hash, Vec128::zero(), aad.data(), aad.size(), 0);
  return gcm_text_for<V, kDirection>(in.size())(key, j0, aad.size(), out, in, hash);
}

template <class V, Direction kDirection>
[[gnu::noinline]] Block gcm_with_aad(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in,
                                     uint8_t* out) {
  if (aad.size() > kBlockSize)
    return Wiping<V, gcm_with_long_aad<V, kDirection>, kSpillArea>::call(key, j0, aad, in, out);
  const Vec128 block = V::load_first(aad.data(), aad.size()).first_lane().reverse_bytes();
  return gcm_text_for<V, kDirection>(in.size())(key, j0, aad.size(), out, in, block);
}

// It needs no frame and touches no secret, so the code that it picks does the wiping.
template <class V, Direction kDirection>
Block gcm(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in, uint8_t* out) {
  if (!aad.empty()) return gcm_with_aad<V, kDirection>(key, j0, aad, in, out);
  return gcm_text_for<V, kDirection>(in.size())(key, j0, 0, out, in, Vec128::zero());
}

template <class V, Direction kDirection>
GCMCRYPT_INLINE Block gcm_cached_batches(const GcmKey& key, const CounterCache& cache, const PreCounter& j0,
                                         ByteView in, uint8_t* out) {
  return gcm_in_batches<V, kDirection>({key, j0, 0, Vec128::zero(), in, out},
                                       CachedCounters<V>(key.aes, cache, j0));
}

template <class V, Direction kDirection>
Block gcm_cached(const GcmKey& key, const CounterCache& cache, const PreCounter& j0, ByteView in,
                 uint8_t* out) {
  if (in.size() < kBatch * V::kSize) return gcm<V, kDirection>(key, j0, {}, in, out);
  return Wiping<V, gcm_cached_batches<V, kDirection>>::call(key, cache, j0, in, out);
}

}  // namespace
}  // namespace gcmcrypt::kernels
