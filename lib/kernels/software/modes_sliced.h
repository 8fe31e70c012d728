// Every mode of a kernel, on bitsliced AES and on GHASH by integer multiplication.
#pragma once

#include <algorithm>

#include "kernels/software/aes_sliced.h"
#include "kernels/software/ghash_multiply.h"

namespace gcmcrypt::kernels::software {

template <class Layout>
class SlicedModes {
 public:
  static constexpr Kernel kernel(std::string_view name) {
    return {
        .name = name,
        .expand_encryption_key = Aes::expand_key,
        .expand_decryption_key = Aes::expand_key,
        .expand_hash_key = Hash::expand_key,
        .ecb_encrypt = ecb<Aes::encrypt_batch>,
        .ecb_decrypt = ecb<Aes::decrypt_batch>,
        .ctr = ctr,
        .cbc_encrypt = cbc_encrypt,
        .cbc_decrypt = cbc_decrypt,
        .cbc_encrypt_streams = cbc_encrypt_streams,
        .cbc_lanes = kLanes,
        .ghash = Hash::ghash,
        .gcm_seal = gcm_seal,
        .gcm_open = gcm_open,
    };
  }

 private:
  using Aes = SlicedAes<Layout>;
  using Hash = MultiplyGhash<Layout>;
  static constexpr size_t kLanes = Aes::kLanes;
  static constexpr size_t kBatchSize = Aes::kBatchSize;
  using Batch = Secret<kBatchSize>;

  // `out` may be `a` or `b`.
  static void xor_bytes(const uint8_t* a, const uint8_t* b, uint8_t* out, size_t size) {
    size_t i = 0;
    for (; i + sizeof(typename Layout::Plane) <= size; i += sizeof(typename Layout::Plane)) {
      typename Layout::Plane x, y;
      std::memcpy(&x, a + i, sizeof(x));
      std::memcpy(&y, b + i, sizeof(y));
      x ^= y;
      std::memcpy(out + i, &x, sizeof(x));
    }
    for (; i < size; ++i) out[i] = a[i] ^ b[i];
  }

  template <auto kCipher>
  static void ecb(const AesKey& key, const uint8_t* in, uint8_t* out, size_t blocks) {
    for (; blocks >= kLanes; blocks -= kLanes, in += kBatchSize, out += kBatchSize) kCipher(key, in, out);
    if (blocks == 0) return;
    Batch batch;
    std::memcpy(batch.data(), in, blocks * kBlockSize);
    kCipher(key, batch.data(), batch.data());
    std::memcpy(out, batch.data(), blocks * kBlockSize);
  }

  class Keystream {
   public:
    Keystream(const AesKey& key, const Block& first_counter)
        : key_(key), count_(load_big_endian<uint32_t>(&first_counter[12])) {
      for (size_t i = 0; i < kLanes; ++i) std::memcpy(&counters_[i * kBlockSize], first_counter.data(), 12);
    }

    void apply(const uint8_t* in, uint8_t* out, size_t size) {
      while (size > 0) {
        if (used_ == kBatchSize) refill();
        const size_t step = std::min(size, kBatchSize - used_);
        xor_bytes(in, &stream_[used_], out, step);
        in += step, out += step, used_ += step, size -= step;
      }
    }

   private:
    void refill() {
      for (size_t i = 0; i < kLanes; ++i) {
        std::memcpy(&counters_[i * kBlockSize + 12], big_endian(count_++).data(), 4);
        // The count may be secret: this keeps the compiler from making it the loop's variable.
        asm("" : "+r"(count_));
      }
      Aes::encrypt_batch(key_, counters_.data(), stream_.data());
      used_ = 0;
    }

    const AesKey& key_;
    uint32_t count_;
    Batch counters_, stream_;
    size_t used_ = kBatchSize;
  };

  static void ctr(const AesKey& key, const Block& first_counter, const uint8_t* in, uint8_t* out,
                  size_t size) {
    Keystream(key, first_counter).apply(in, out, size);
  }

  // Each block waits for the one before it, so only one lane works.
  static void cbc_encrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
    Batch batch;
    for (; blocks > 0; --blocks, in += kBlockSize, out += kBlockSize) {
      xor_bytes(in, chain.data(), batch.data(), kBlockSize);
      Aes::encrypt_batch(key, batch.data(), batch.data());
      std::memcpy(chain.data(), batch.data(), kBlockSize);
      std::memcpy(out, batch.data(), kBlockSize);
    }
  }

  static void cbc_decrypt(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks) {
    uint8_t chained[kBlockSize + kBatchSize] = {};  // a copy, since `out` may be `in`
    Batch batch;
    for (size_t left = blocks * kBlockSize; left > 0;) {
      const size_t step = std::min(left, kBatchSize);
      std::memcpy(chained, chain.data(), kBlockSize);
      std::memcpy(chained + kBlockSize, in, step);
      std::memcpy(chain.data(), chained + step, kBlockSize);
      Aes::decrypt_batch(key, chained + kBlockSize, batch.data());
      xor_bytes(batch.data(), chained, out, step);
      in += step, out += step, left -= step;
    }
  }

  // A sliced round key has separate bits for each lane, so lanes with different keys cost nothing more.
  static void cbc_encrypt_streams(std::span<CbcStream> streams) {
    AesKey keys{};
    Batch batch;
    CbcStream* lanes[kLanes] = {};
    auto waiting = streams.begin();
    for (;;) {
      bool busy = false;
      for (size_t i = 0; i < kLanes; ++i) {
        CbcStream*& lane = lanes[i];
        if (lane == nullptr || lane->blocks == 0) {
          while (waiting != streams.end() && waiting->blocks == 0) ++waiting;
          lane = waiting == streams.end() ? nullptr : &*waiting++;
          if (lane == nullptr) continue;
          Aes::set_lane_key(keys, i, *lane->key);
        }
        xor_bytes(lane->in, lane->chain.data(), &batch[i * kBlockSize], kBlockSize);
        busy = true;
      }
      if (!busy) break;
      Aes::encrypt_batch(keys, batch.data(), batch.data());
      for (size_t i = 0; i < kLanes; ++i) {
        CbcStream* lane = lanes[i];
        if (lane == nullptr) continue;
        std::memcpy(lane->chain.data(), &batch[i * kBlockSize], kBlockSize);
        std::memcpy(lane->out, &batch[i * kBlockSize], kBlockSize);
        lane->in += kBlockSize, lane->out += kBlockSize, --lane->blocks;
      }
    }
    wipe(&keys, sizeof(keys));
  }

  // The tag's mask is the block of keystream at J0, so it shares a batch with the first data.
  static Secret<kBlockSize> take_mask(Keystream& keystream) {
    Secret<kBlockSize> mask;
    keystream.apply(mask.data(), mask.data(), kBlockSize);
    return mask;
  }

  static Block authenticate(const HashKey& key, const Block& mask, ByteView aad, ByteView ciphertext) {
    Block lengths, tag{};
    std::memcpy(&lengths[0], big_endian(uint64_t{8} * aad.size()).data(), 8);
    std::memcpy(&lengths[8], big_endian(uint64_t{8} * ciphertext.size()).data(), 8);
    Hash::ghash(key, tag, aad);
    Hash::ghash(key, tag, ciphertext);
    Hash::ghash(key, tag, lengths);
    xor_bytes(tag.data(), mask.data(), tag.data(), kBlockSize);
    return tag;
  }

  static Block gcm_seal(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in, uint8_t* out) {
    Keystream keystream(key.aes, j0);
    const auto mask = take_mask(keystream);
    keystream.apply(in.data(), out, in.size());
    return authenticate(key.hash, mask, aad, {out, in.size()});
  }

  static Block gcm_open(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in, uint8_t* out) {
    Keystream keystream(key.aes, j0);
    const Block tag = authenticate(key.hash, take_mask(keystream), aad, in);
    keystream.apply(in.data(), out, in.size());
    return tag;
  }
};

}  // namespace gcmcrypt::kernels::software
