// The kernel for AArch64 CPUs with the AES and PMULL instructions.
#include <cstring>

#include "kernels/arm/ghash_armv8.h"
#include "kernels/implementations.h"
#include "kernels/software/key_schedule.h"

namespace gcmcrypt::kernels {
namespace arm {
namespace {

constexpr size_t kBatchSize = kWidth * kBlockSize;

void expand_encryption_key(AesKey& expanded, ByteView key) {
  const software::RoundKeys keys(key);
  expanded.rounds = keys.rounds;
  std::copy(keys.bytes.begin(), keys.bytes.end(), expanded.schedule);
}

// FIPS 197's equivalent inverse cipher.
void expand_decryption_key(AesKey& expanded, ByteView key) {
  const software::RoundKeys keys(key);
  expanded.rounds = keys.rounds;
  for (size_t i = 0; i <= keys.rounds; ++i) {
    const Vector round_key = load(keys[keys.rounds - i]);
    store(expanded.schedule, i, i == 0 || i == keys.rounds ? round_key : vaesimcq_u8(round_key));
  }
}

// N blocks at a time, and then the rest one by one.
template <class Direction, size_t N = kWidth>
void ecb(const AesKey& key, const uint8_t* in, uint8_t* out, size_t blocks) {
  for (; blocks >= N; blocks -= N, in += N * kBlockSize, out += N * kBlockSize) {
    Vector x[N];
    each<N>([&](size_t i) { x[i] = load(in, i); });
    run_rounds<Direction>(x, one_key(key));
    each<N>([&](size_t i) { store(out, i, x[i]); });
  }
  if constexpr (N > 1) ecb<Direction, 1>(key, in, out, blocks);
}

template <size_t N = kWidth>
void cbc_decrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
  Vector previous = load(chain.data());
  for (; blocks >= N; blocks -= N, in += N * kBlockSize, out += N * kBlockSize) {
    Vector x[N];
    each<N>([&](size_t i) { x[i] = load(in, i); });
    run_rounds<Decrypt>(x, one_key(key));
    each<N>([&](size_t i) {
      x[i] ^= previous;
      previous = load(in, i);
      store(out, i, x[i]);
    });
  }
  store(chain.data(), 0, previous);
  if constexpr (N > 1) cbc_decrypt<1>(key, chain, in, out, blocks);
}

// Advances N streams until the shortest ends.
template <size_t N>
void cbc_encrypt_lanes(CbcStream* const* lanes) {
  size_t blocks = SIZE_MAX;
  Vector x[N];
  each<N>([&](size_t i) {
    blocks = std::min(blocks, lanes[i]->blocks);
    x[i] = load(lanes[i]->chain.data());
  });
  for (size_t block = 0; block < blocks; ++block) {
    each<N>([&](size_t i) { x[i] ^= load(lanes[i]->in, block); });
    run_rounds<Encrypt>(x, [&](size_t i) { return lanes[i]->key; });
    each<N>([&](size_t i) { store(lanes[i]->out, block, x[i]); });
  }
  each<N>([&](size_t i) {
    store(lanes[i]->chain.data(), 0, x[i]);
    lanes[i]->in += blocks * kBlockSize;
    lanes[i]->out += blocks * kBlockSize;
    lanes[i]->blocks -= blocks;
  });
}

void cbc_encrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
  CbcStream stream{&key, chain, in, out, blocks};
  cbc_encrypt_lanes<1>(std::array{&stream}.data());
  chain = stream.chain;
}

void cbc_encrypt_streams(std::span<CbcStream> streams) {
  constexpr std::array kByWidth = {cbc_encrypt_lanes<1>, cbc_encrypt_lanes<2>, cbc_encrypt_lanes<3>,
                                   cbc_encrypt_lanes<4>, cbc_encrypt_lanes<5>, cbc_encrypt_lanes<6>,
                                   cbc_encrypt_lanes<7>, cbc_encrypt_lanes<8>};
  static_assert(kByWidth.size() == kWidth);
  CbcStream* lanes[kWidth];
  size_t busy = 0;
  for (auto waiting = streams.begin(); busy > 0 || waiting != streams.end();) {
    while (busy < kWidth && waiting != streams.end()) lanes[busy++] = &*waiting++;
    kByWidth[busy - 1](lanes);
    const auto ended = [](const CbcStream* lane) { return lane->blocks == 0; };
    busy = static_cast<size_t>(std::remove_if(lanes, lanes + busy, ended) - lanes);
  }
}

class Counter {
 public:
  explicit Counter(const Block& first) : words_(vreinterpretq_u32_u8(vrev32q_u8(load(first.data())))) {}

  Vector next() {
    const Vector block = vrev32q_u8(vreinterpretq_u8_u32(words_));
    words_ += uint32x4_t{0, 0, 0, 1};
    return block;
  }

 private:
  uint32x4_t words_;
};

// One batch of counter mode. between_rounds(i) runs after round i, for each i below kWidth.
[[gnu::always_inline]] inline void ctr_batch(const AesKey& key, Counter& counter, const uint8_t* in,
                                             uint8_t* out, auto between_rounds) {
  static_assert(kWidth < 10, "the shortest key has only nine full rounds");
  Vector x[kWidth];
  each<kWidth>([&](size_t i) { x[i] = counter.next(); });
#pragma GCC unroll 8
  for (size_t round = 0; round < kWidth; ++round) {
    each<kWidth>([&](size_t i) { x[i] = Encrypt::round(x[i], load(key.schedule, round)); });
    between_rounds(round);
  }
  run_rounds<Encrypt>(x, one_key(key), kWidth);
  each<kWidth>([&](size_t i) { store(out, i, x[i] ^ load(in, i)); });
}

void apply_keystream(const AesKey& key, Counter& counter, const uint8_t* in, uint8_t* out, size_t size) {
  for (; size >= kBatchSize; size -= kBatchSize, in += kBatchSize, out += kBatchSize) {
    ctr_batch(key, counter, in, out, [](size_t) {});
  }
  if (size == 0) return;
  Secret<kBatchSize> tail;
  std::memcpy(tail.data(), in, size);
  ctr_batch(key, counter, tail.data(), tail.data(), [](size_t) {});
  std::memcpy(out, tail.data(), size);
}

void ctr(const AesKey& key, const Block& first_counter, const uint8_t* in, uint8_t* out, size_t size) {
  Counter counter(first_counter);
  apply_keystream(key, counter, in, out, size);
}

// Stitched: one block of ciphertext is hashed after each of a batch's first rounds. Opening hashes the batch
// that it is about to decrypt; sealing runs one batch ahead and hashes the one before.
template <bool kSeal>
Block gcm(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in, uint8_t* out) {
  Counter counter(j0);
  Vector mask[1] = {counter.next()};
  run_rounds<Encrypt>(mask, one_key(key.aes));
  Vector state = absorb(key.hash, Vector{}, aad);

  const ByteView ciphertext = kSeal ? ByteView(out, in.size()) : in;
  size_t hashed = 0;
  size_t done = kSeal ? std::min(kBatchSize, in.size()) : 0;
  apply_keystream(key.aes, counter, in.data(), out, done);
  for (; in.size() - done >= kBatchSize; done += kBatchSize, hashed += kBatchSize) {
    ProductSum sum;
    ctr_batch(key.aes, counter, in.data() + done, out + done, [&](size_t i) {
      const Vector block = reflect(load(ciphertext.data() + hashed, i));
      sum.add(i == 0 ? block ^ state : block, power(key.hash, kWidth - i));
    });
    state = sum.reduce();
  }
  if (!kSeal) state = absorb(key.hash, state, ciphertext.subspan(hashed));
  apply_keystream(key.aes, counter, in.data() + done, out + done, in.size() - done);
  if (kSeal) state = absorb(key.hash, state, ciphertext.subspan(hashed));

  Block lengths, tag;
  store(lengths.data(), 0, vrev64q_u8(vreinterpretq_u8_u64(uint64x2_t{8 * aad.size(), 8 * in.size()})));
  store(tag.data(), 0, reflect(absorb(key.hash, state, lengths)) ^ mask[0]);
  return tag;
}

}  // namespace
}  // namespace arm

constexpr Kernel kArmv8 = {
    .name = "armv8",
    .expand_encryption_key = arm::expand_encryption_key,
    .expand_decryption_key = arm::expand_decryption_key,
    .expand_hash_key = arm::expand_hash_key,
    .ecb_encrypt = arm::ecb<arm::Encrypt>,
    .ecb_decrypt = arm::ecb<arm::Decrypt>,
    .ctr = arm::ctr,
    .cbc_encrypt = arm::cbc_encrypt,
    .cbc_decrypt = arm::cbc_decrypt<>,
    .cbc_encrypt_streams = arm::cbc_encrypt_streams,
    .cbc_lanes = arm::kWidth,
    .ghash = arm::ghash,
    .gcm_seal = arm::gcm<true>,
    .gcm_open = arm::gcm<false>,
};

}  // namespace gcmcrypt::kernels
