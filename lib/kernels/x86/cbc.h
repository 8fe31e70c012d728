// CBC on one stream. Encryption is a chain, a block at a time; decryption runs a batch at once.
#pragma once

#include "kernels/x86/aes.h"

namespace gcmcrypt::kernels {
namespace {

inline void cbc_encrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
  if (blocks == 0) return;
  // The next block joins the last round key, so that the chain holds nothing but rounds.
  Vec128 state[] = {Vec128::load(chain.data()).xor3(Vec128::load(in), round_key<Vec128>(key, 0))};
  for (size_t at = 0, end = blocks * kBlockSize; at < end; at += kBlockSize) {
    middle_rounds<Direction::kEncrypt>(key, 1, state);
    const Vec128 next = at + kBlockSize < end ? Vec128::load(in + at + kBlockSize) ^ round_key<Vec128>(key, 0)
                                              : Vec128::zero();
    state[0] = state[0].encrypt_last(round_key<Vec128>(key, key.rounds) ^ next);
    (state[0] ^ next).store(out + at);
  }
  state[0].store(chain.data());
}

template <class V>
void cbc_decrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
  constexpr size_t kBatchSize = kBatch * V::kSize;
  Vec128 previous = Vec128::load(chain.data());
  size_t size = blocks * kBlockSize;
  for (; size >= kBatchSize; size -= kBatchSize, in += kBatchSize, out += kBatchSize) {
    V state[kBatch];
    const V first_key = round_key<V>(key, 0);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kBatch; ++i) state[i] = V::load(in + i * V::kSize) ^ first_key;
    middle_rounds<Direction::kDecrypt>(key, 1, state);

    // All ciphertext is read before any is overwritten.
    const V last_key = round_key<V>(key, key.rounds);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kBatch; ++i) {
      const V before = i == 0 ? V::load(in).shift_in(previous) : V::load(in + i * V::kSize - kBlockSize);
      state[i] = state[i].decrypt_last(last_key ^ before);
    }
    previous = Vec128::load(in + kBatchSize - kBlockSize);
    GCMCRYPT_UNROLL
    for (size_t i = 0; i < kBatch; ++i) state[i].store(out + i * V::kSize);
  }
  for (size_t done = 0; done < size; done += V::kSize) {
    const size_t count = std::min(size - done, V::kSize);
    V state[] = {V::load_first(in + done, count)};
    const V before = state[0].shift_in(previous);
    previous = Vec128::load(in + done + count - kBlockSize);
    all_rounds<Direction::kDecrypt>(key, state);
    (state[0] ^ before).store_first(out + done, count);
  }
  previous.store(chain.data());
}

}  // namespace
}  // namespace gcmcrypt::kernels
