// Multi-buffer CBC encryption: each lane of each vector carries a stream of its own, with its own key.
#pragma once

#include "kernels/x86/cbc.h"
#include "kernels/x86/wiping.h"

namespace gcmcrypt::kernels {
namespace {

// As many as keep the AES units busy. Except on Zen 5, 512-bit rounds issue at half the rate of narrower
// ones.
template <class V>
inline constexpr size_t kCbcVectors = V::kLanes == 4 ? 4 : 8;

template <class V, size_t kVectors>
class CbcLanes {
 public:
  static constexpr size_t kLanes = kVectors * V::kLanes;
  static constexpr bool kIsWide = kVectors > kCbcVectors<V>;

  GCMCRYPT_INLINE explicit CbcLanes(size_t rounds) : rounds_(rounds) {}
  GCMCRYPT_INLINE ~CbcLanes() {
    wipe_stack<V, (kIsWide ? 4 : 2) * kSpillArea>();
    wipe(round_keys_, sizeof round_keys_);
    wipe(chains_, sizeof chains_);
  }

  // Advances each of `count` streams by `size` bytes, on as few vectors as hold them.
  template <size_t kUsed = kVectors>
  GCMCRYPT_INLINE void advance(CbcStream* const* streams, size_t count, size_t size) {
    if constexpr (kUsed > 1) {
      constexpr size_t kFewer = kIsWide && kUsed > 4 ? kUsed - 2 : kUsed / 2;
      if (count <= kFewer * V::kLanes) return advance<kFewer>(streams, count, size);
    }
    // Spare lanes repeat the last stream, and store the same bytes again.
    for (size_t lane = 0; lane < kUsed * V::kLanes; ++lane) assign(lane, *streams[std::min(lane, count - 1)]);
    encrypt<kUsed>(size);
    for (size_t lane = 0; lane < count; ++lane) {
      CbcStream& stream = *streams[lane];
      stream.in += size;
      stream.out += size;
      stream.blocks -= size / kBlockSize;
      std::memcpy(stream.chain.data(), stream.out - kBlockSize, kBlockSize);
    }
  }

 private:
  GCMCRYPT_INLINE void assign(size_t lane, const CbcStream& stream) {
    in_[lane] = stream.in;
    out_[lane] = stream.out;
    std::memcpy(chains_ + lane * kBlockSize, stream.chain.data(), kBlockSize);
    if (keys_[lane] == stream.key) return;
    keys_[lane] = stream.key;
    for (size_t round = 0; round <= rounds_; ++round) {
      round_key<Vec128>(*stream.key, round).store(round_keys_[round] + lane * kBlockSize);
    }
  }

  GCMCRYPT_INLINE V lane_keys(size_t round, size_t vector) const {
    return V::load(round_keys_[round] + vector * V::kSize);
  }

  // Text moves a whole vector of each stream at a time, and is transposed. That takes fewer shuffles than
  // gathering blocks, and visits a cache line less often: the streams' lines may all compete for one set.
  // Each state vector runs a block behind the one before, so that these moves are spread evenly among the
  // rounds. Before its first block and after its last, it encrypts leftovers that nobody stores.
  template <size_t kUsed>
  [[gnu::noinline]] void encrypt(size_t size) {
    // Loads bound the 512-bit loop, so its spare registers hold the keys of a few rounds.
    constexpr size_t kHeldRounds = V::kLanes == 4 && kUsed <= 4 ? 2 : 0, kHeldEvery = 3;
    V state[kUsed] = {};
    V text[kUsed][V::kLanes] = {};  // plaintext, replaced block by block with ciphertext
    V held[kHeldRounds + 1][kUsed];
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kHeldRounds * kUsed; ++i)
      held[i / kUsed][i % kUsed] = lane_keys(kHeldEvery * (i / kUsed + 1), i % kUsed);

    for (size_t at = 0;; at += V::kSize) {
      GCMCRYPT_UNROLL
      for (size_t block = 0; block < V::kLanes; ++block) {
        GCMCRYPT_UNROLL
        for (size_t v = block; v < kUsed; v += V::kLanes) exchange(v, state[v], text[v], at, size);
        if (block + 1 == std::min(kUsed, V::kLanes) && at >= size) return;

        GCMCRYPT_UNROLL
        for (size_t v = 0; v < kUsed; ++v)
          state[v] = state[v].xor3(text[v][(block - v) % V::kLanes], lane_keys(0, v));
        GCMCRYPT_UNROLL
        for (size_t round = 1; round < 14; ++round) {
          if (round >= 10 && (round & ~size_t{1}) >= rounds_) [[unlikely]]
            continue;
          const bool is_held = round % kHeldEvery == 0 && round / kHeldEvery <= kHeldRounds;
          GCMCRYPT_UNROLL
          for (size_t v = 0; v < kUsed; ++v) {
            state[v] =
                state[v].encrypt_round(is_held ? held[round / kHeldEvery - 1][v] : lane_keys(round, v));
            state[v].pin();
          }
        }
        GCMCRYPT_UNROLL
        for (size_t v = 0; v < kUsed; ++v) {
          text[v][(block - v) % V::kLanes] = state[v] = state[v].encrypt_last(lane_keys(rounds_, v));
        }
        // Keeps the compiler from holding other round keys for the next block, and so from spilling them.
        asm volatile("" ::: "memory");
      }
    }
  }

  // Stores the ciphertext before `at` and loads the plaintext after it, for the streams of state vector `v`.
  GCMCRYPT_INLINE void exchange(size_t v, V& state, V (&text)[V::kLanes], size_t at, size_t size) {
    if (at != 0 && at + V::kSize <= size) [[likely]] {
      V next[V::kLanes];
      load(v, next, at, V::kSize);
      store(v, text, at - V::kSize, V::kSize);
      GCMCRYPT_UNROLL
      for (size_t i = 0; i < V::kLanes; ++i) text[i] = next[i];
      return;
    }
    if (at == 0) {
      state = V::load(chains_ + v * V::kSize);
    } else {
      store(v, text, at - V::kSize, size + V::kSize - at);
    }
    if (at < size) load(v, text, at, size - at);
  }

  GCMCRYPT_INLINE void load(size_t v, V (&text)[V::kLanes], size_t at, size_t size) const {
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < V::kLanes; ++i)
      text[i] = V::load_first(pointer(in_, v * V::kLanes + i) + at, size & -kBlockSize);
    V::transpose(text);
  }

  GCMCRYPT_INLINE void store(size_t v, V (&text)[V::kLanes], size_t at, size_t size) const {
    V::transpose(text);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < V::kLanes; ++i)
      text[i].store_first(pointer(out_, v * V::kLanes + i) + at, size & -kBlockSize);
  }

  // On Zen 5 a scalar load among so many wide ones costs as much as four of them. A vector load does not.
  template <class Pointer>
  GCMCRYPT_INLINE static Pointer pointer(const Pointer* all, size_t lane) {
    if constexpr (!kIsWide) return all[lane];
    Vec128 word{_mm_loadl_epi64(reinterpret_cast<const __m128i*>(all + lane))};
    word.pin();
    return std::bit_cast<Pointer>(_mm_cvtsi128_si64(word.raw));
  }

  alignas(64) uint8_t round_keys_[15][kLanes * kBlockSize];
  alignas(64) uint8_t chains_[kLanes * kBlockSize];
  const AesKey* keys_[kLanes] = {};
  const uint8_t* in_[kLanes];
  uint8_t* out_[kLanes];
  size_t rounds_;
};

template <class V, size_t kVectors = kCbcVectors<V>>
[[gnu::noinline]] void cbc_encrypt_streams(std::span<CbcStream> streams) {
  if (streams.empty()) return;
  CbcLanes<V, kVectors> lanes(streams.front().key->rounds);
  CbcStream* active[CbcLanes<V, kVectors>::kLanes];
  size_t count = 0;
  for (size_t next = 0;;) {
    for (; count < CbcLanes<V, kVectors>::kLanes && next < streams.size(); ++next) {
      if (streams[next].blocks != 0) active[count++] = &streams[next];
    }
    if (count == 0) return;

    size_t blocks = active[0]->blocks;
    for (size_t i = 1; i < count; ++i) blocks = std::min(blocks, active[i]->blocks);
    lanes.advance(active, count, blocks * kBlockSize);

    for (size_t i = count; i-- != 0;) {
      if (active[i]->blocks == 0) active[i] = active[--count];
    }
  }
}

// Twice the lanes, for a CPU that issues 512-bit rounds at the full rate. Few streams are spared their cost.
template <class V>
void cbc_encrypt_streams_wide(std::span<CbcStream> streams) {
  if (streams.size() <= kCbcVectors<V> * V::kLanes) return cbc_encrypt_streams<V>(streams);
  cbc_encrypt_streams<V, 2 * kCbcVectors<V>>(streams);
}

}  // namespace
}  // namespace gcmcrypt::kernels
