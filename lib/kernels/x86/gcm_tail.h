// GCM's tail: a whole short message, or what follows the batches of a long one, and then the tag.
//
// Each count of vectors has straight code of its own. At these sizes the time goes on issuing instructions,
// so a loop's tests and idle vectors would show.
#pragma once

#include "kernels/x86/gcm_batches.h"

namespace gcmcrypt::kernels {
namespace {

// One call's arguments, once its AAD has been hashed.
struct Message {
  const GcmKey& key;
  const Block& j0;
  size_t aad_size;
  Vec128 aad_hash;
  ByteView in;
  uint8_t* out;
};

// What is hashed beside the tail's rounds: nothing when a short message is sealed.
struct NoSteps {
  static constexpr size_t kSteps = 1;
  GCMCRYPT_INLINE void step(size_t) {}
};

// Or, when opening, the tail's own ciphertext.
template <class V, size_t kCount>
struct OpeningSteps {
  static constexpr size_t kSteps = kCount;
  GCMCRYPT_INLINE void step(size_t number) {
    hash.add_text(number + 1 < kCount ? V::load(text + number * V::kSize) : last);
  }

  TailHash<V>& hash;
  const uint8_t* text;
  V last;
};

// Takes `state` from round kFirst up to the last. J0 shares the loads of the keys, and is returned encrypted.
template <size_t kFirst, class V, size_t kCount, class Steps>
GCMCRYPT_INLINE Vec128 tail_rounds(const AesKey& key, const Block& j0, V (&state)[kCount], Steps&& steps) {
  constexpr size_t kFewestRounds = 10, kMostRounds = 14;
  const size_t rounds = key.rounds;
  Vec128 mask[] = {Vec128::load(j0.data()) ^ round_key<Vec128>(key, 0)};
  GCMCRYPT_UNROLL
  for (size_t round = 1; round < kMostRounds; ++round) {
    if (round >= kFewestRounds && round % 2 == 0 && round == rounds) [[unlikely]]
      break;
    V k = round_key<V>(key, round);
    // Or GCC loads it again for each use, which for one vector takes fewer instructions.
    if constexpr (kCount > 1) k.pin();
    one_round<Direction::kEncrypt>(kCount > 1 ? k.first_lane() : round_key<Vec128>(key, round), mask);
    if (round < kFirst) continue;
    one_round<Direction::kEncrypt>(k, state);
    hash_beside_round(steps, round - kFirst, kFewestRounds - kFirst);
  }
  return mask[0].encrypt_last(round_key<Vec128>(key, rounds));
}

// Starts with what waits for no ciphertext: the block of lengths, and the AAD unless batches have absorbed
// it.
template <class V, bool kAfterBatches>
GCMCRYPT_INLINE TailHash<V> start_tail_hash(const Message& message, size_t tail_size) {
  const HashKey& key = message.key.hash;
  const auto by_h = Powers<V>::template descending<Vec128>(key, 1);
  auto start = Products<Vec128>::none();
  start.add_low_half(Vec128::of(0, 8 * message.in.size()), by_h);
  if (message.aad_size != 0) [[unlikely]] {
    start.add_high_half(Vec128::of(8 * message.aad_size, 0), by_h);
    if constexpr (!kAfterBatches) {
      start.add(message.aad_hash, Powers<V>::template descending<Vec128>(key, blocks_in(tail_size) + 2));
    }
  }
  return {key, tail_size, 2, start};
}

template <class V>
GCMCRYPT_INLINE Block make_tag(const TailHash<V>& hash, Vec128 mask) {
  const Vec128 tag = hash.lanes().reverse_bytes().sum_of_lanes(mask);
  const uint64_t words[] = {static_cast<uint64_t>(tag.raw[0]), static_cast<uint64_t>(tag.raw[1])};
  return std::bit_cast<Block>(words);
}

// The text after the first `bulk` bytes takes exactly kCount vectors. `pending` is as gcm_batches left it, if
// it ran.
template <Direction kDirection, size_t kCount, bool kAfterBatches, class V, class Counters>
GCMCRYPT_INLINE Block gcm_tail(const Message& message, Counters& counters, V pending, size_t bulk) {
  constexpr bool kSealing = kDirection == Direction::kEncrypt;
  constexpr size_t kFirst = Counters::kNextRound, kLastAt = (kCount - 1) * V::kSize;
  const GcmKey& key = message.key;
  const uint8_t* const in = message.in.data() + bulk;
  uint8_t* const out = message.out + bulk;
  const size_t size = message.in.size() - bulk, last_size = size - kLastAt;

  const V last = V::load_first(in + kLastAt, last_size);
  V state[kCount];
  counters.next(state);
  TailHash<V> hash = start_tail_hash<V, kAfterBatches>(message, size);
  Vec128 mask;
  if constexpr (kSealing && kAfterBatches) {
    BatchHash<V> last_batch(key.hash, pending);
    last_batch.load(out - kBatch * V::kSize);
    mask = tail_rounds<kFirst>(key.aes, message.j0, state, last_batch);
    hash.add_pending(pending);
  } else if constexpr (kSealing) {
    mask = tail_rounds<kFirst>(key.aes, message.j0, state, NoSteps());
  } else {
    if constexpr (kAfterBatches) hash.add_pending(pending);
    mask = tail_rounds<kFirst>(key.aes, message.j0, state, OpeningSteps<V, kCount>{hash, in, last});
  }

  V last_key = round_key<V>(key.aes, key.aes.rounds);
  last_key.pin();
  GCMCRYPT_UNROLL
  for (size_t i = 0; i + 1 < kCount; ++i) {
    const V output = state[i].encrypt_last(last_key ^ V::load(in + i * V::kSize));
    output.store(out + i * V::kSize);
    if constexpr (kSealing) hash.add_text(output);
  }
  const V output = state[kCount - 1].encrypt_last(last_key ^ last);
  output.store_first(out + kLastAt, last_size);
  if constexpr (kSealing) hash.add_text(output.keep_first(last_size));
  return make_tag(hash, mask);
}

}  // namespace
}  // namespace gcmcrypt::kernels
