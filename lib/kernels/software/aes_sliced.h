// Bitsliced AES after Käsper and Schwabe, "Faster and Timing-Attack Resistant AES-GCM".
//
// A batch of blocks, one in each lane, is held as eight planes, of which plane i has bit i of every byte.
// A plane lists the state row by row, so that moving between rows is a rotation. A Layout supplies:
//
//   Plane             an unsigned 64-bit integer or a vector of them
//   kLanes            blocks in a batch: as many as a plane has bits for each byte of a block
//   load, store       move a batch to and from eight words, ordered so that `transpose` gives the planes
//   lane_mask(lane)   the bits of one block
//   rows_up<n>        row r takes the value of row r + n
//   shift_rows, unshift_rows
#pragma once

#include <cstring>

#include "kernels/software/key_schedule.h"
#include "kernels/software/sbox.h"

namespace gcmcrypt::kernels::software {

template <class Layout>
class SlicedAes {
 public:
  static constexpr size_t kLanes = Layout::kLanes;
  static constexpr size_t kBatchSize = kLanes * kBlockSize;

  // The result serves both directions, and has the key in every lane.
  static void expand_key(AesKey& expanded, ByteView key) {
    const RoundKeys keys(key);
    Secret<kBatchSize> batch;
    State state;
    expanded.rounds = keys.rounds;
    for (size_t round = 0; round <= keys.rounds; ++round) {
      // MixColumns leaves a state of equal bytes as it is, so the S-box's constant can be added here.
      const uint8_t constant = round == 0 ? 0 : kSboxConstant;
      for (size_t i = 0; i < kBlockSize; ++i) batch[i] = keys[round][i] ^ constant;
      for (size_t i = 1; i < kLanes; ++i) std::memcpy(&batch[i * kBlockSize], batch.data(), kBlockSize);
      slice(state, batch.data());
      std::memcpy(expanded.schedule + round * sizeof(State), state, sizeof(State));
    }
    wipe(state, sizeof(State));
  }

  // Gives one lane of `mixed` the key that `key` has.
  static void set_lane_key(AesKey& mixed, size_t lane, const AesKey& key) {
    const Plane mask = Layout::lane_mask(lane);
    mixed.rounds = key.rounds;
    for (size_t i = 0; i < 8 * (key.rounds + 1); ++i) {
      const Plane plane = (key_plane(mixed, i) & ~mask) | (key_plane(key, i) & mask);
      std::memcpy(mixed.schedule + i * sizeof(Plane), &plane, sizeof(Plane));
    }
  }

  [[gnu::noinline]] static void encrypt_batch(const AesKey& key, const uint8_t* in, uint8_t* out) {
    State state;
    slice(state, in);
    add_round_key(state, key, 0);
    for (size_t round = 1;; ++round) {
      substitute(state);
      each_plane([&](int i) { state[i] = Layout::shift_rows(state[i]); });
      if (round == key.rounds) break;
      mix_columns(state);
      add_round_key(state, key, round);
    }
    add_round_key(state, key, key.rounds);
    unslice(state, out);
  }

  [[gnu::noinline]] static void decrypt_batch(const AesKey& key, const uint8_t* in, uint8_t* out) {
    State state;
    slice(state, in);
    add_round_key(state, key, key.rounds);
    for (size_t round = key.rounds - 1;; --round) {
      each_plane([&](int i) { state[i] = Layout::unshift_rows(state[i]); });
      unsubstitute(state);
      add_round_key(state, key, round);
      if (round == 0) break;
      unmix_columns(state);
    }
    unslice(state, out);
  }

 private:
  using Plane = typename Layout::Plane;
  using State = Plane[8];
  static_assert(15 * sizeof(State) <= sizeof(AesKey::schedule));

  // Unrolled at any level of optimisation, which keeps the planes in registers.
  [[gnu::always_inline]] static void each_plane(auto action) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) action(i);
  }

  // Exchanges bit `kBit` of the word's number with the same bit of the position within each byte.
  template <int kBit>
  [[gnu::always_inline]] static void exchange(State& words, uint64_t positions_without_bit) {
    each_plane([&](int i) {
      if ((i & kBit) != 0) return;
      const Plane difference = (words[i] >> kBit ^ words[i | kBit]) & positions_without_bit;
      words[i | kBit] ^= difference;
      words[i] ^= difference << kBit;
    });
  }

  // In each byte position, bit i of word j becomes bit j of word i.
  [[gnu::always_inline]] static void transpose(State& words) {
    exchange<1>(words, 0x5555555555555555);
    exchange<2>(words, 0x3333333333333333);
    exchange<4>(words, 0x0f0f0f0f0f0f0f0f);
  }

  [[gnu::always_inline]] static void slice(State& state, const uint8_t* batch) {
    Layout::load(state, batch);
    transpose(state);
  }

  [[gnu::always_inline]] static void unslice(State& state, uint8_t* batch) {
    transpose(state);
    Layout::store(state, batch);
  }

  [[gnu::always_inline]] static Plane key_plane(const AesKey& key, size_t index) {
    Plane plane;
    std::memcpy(&plane, __builtin_assume_aligned(key.schedule + index * sizeof(Plane), sizeof(Plane)),
                sizeof(Plane));
    return plane;
  }

  [[gnu::always_inline]] static void add_round_key(State& state, const AesKey& key, size_t round) {
    each_plane([&](int i) { state[i] ^= key_plane(key, 8 * round + static_cast<size_t>(i)); });
  }

  // Multiplies by 2 modulo x^8 + x^4 + x^3 + x + 1.
  [[gnu::always_inline]] static void double_bytes(State& x) {
    const Plane top = x[7];
    x[7] = x[6], x[6] = x[5], x[5] = x[4], x[4] = x[3] ^ top;
    x[3] = x[2] ^ top, x[2] = x[1], x[1] = x[0] ^ top, x[0] = top;
  }

  // With a[n] for the byte n rows down: 2 (a[0] + a[1]) + a[1] + (a[2] + a[3]).
  [[gnu::always_inline]] static void mix_columns(State& state) {
    State pairs;
    each_plane([&](int i) {
      const Plane next = Layout::template rows_up<1>(state[i]);
      pairs[i] = state[i] ^ next;
      state[i] = next ^ Layout::template rows_up<2>(pairs[i]);
    });
    double_bytes(pairs);
    each_plane([&](int i) { state[i] ^= pairs[i]; });
  }

  // The inverse matrix is the forward one applied to a[0] + 4 (a[0] + a[2]).
  [[gnu::always_inline]] static void unmix_columns(State& state) {
    State pairs;
    each_plane([&](int i) { pairs[i] = state[i] ^ Layout::template rows_up<2>(state[i]); });
    double_bytes(pairs);
    double_bytes(pairs);
    each_plane([&](int i) { state[i] ^= pairs[i]; });
    mix_columns(state);
  }
};

}  // namespace gcmcrypt::kernels::software
