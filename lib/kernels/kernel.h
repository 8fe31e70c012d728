// The contract of every kernel.
//
// No call allocates or fails, and no branch or address depends on a key or on data. Buffers may have any
// alignment. `out` is either `in` itself or does not overlap it, and nothing outside them is touched.
// Expanded keys have a layout of the kernel's own, and the caller wipes them.
#pragma once

#include <span>
#include <string_view>

#include "base/bytes.h"

namespace gcmcrypt::kernels {

inline constexpr size_t kBlockSize = 16;
using Block = std::array<uint8_t, kBlockSize>;

struct alignas(64) AesKey {
  uint8_t schedule[15 * 128];  // bitslicing spreads a round key over eight blocks
  unsigned rounds;             // 10, 12 or 14
};

struct alignas(64) HashKey {
  uint8_t powers[2368];
};

struct GcmKey {
  AesKey aes;
  HashKey hash;
};

// GCM's pre-counter block, J0. One that is not from a 96-bit IV is a hash, so even its count is secret.
struct alignas(kBlockSize) PreCounter : Block {
  bool from_96_bits = false;
};

// What the last byte of a counter block adds to the AES state after round 2, for each of its 256 values.
// It is key material, and depends on the key and on bytes 0, 5 and 10 of the block alone.
struct alignas(64) CounterCache {
  uint8_t terms[256 * kBlockSize];
};

// One stream of multi-buffer CBC encryption. The kernel advances every field but the key.
struct CbcStream {
  const AesKey* key;
  Block chain;  // the IV, then the last ciphertext block
  const uint8_t* in;
  uint8_t* out;
  size_t blocks;
};

struct Kernel {
  std::string_view name;

  // `key` has 16, 24 or 32 bytes. A decryption key serves ecb_decrypt and cbc_decrypt alone.
  void (*expand_encryption_key)(AesKey& expanded, ByteView key);
  void (*expand_decryption_key)(AesKey& expanded, ByteView key);
  void (*expand_hash_key)(HashKey& expanded, const Block& h);

  void (*ecb_encrypt)(const AesKey& key, const uint8_t* in, uint8_t* out, size_t blocks);
  void (*ecb_decrypt)(const AesKey& key, const uint8_t* in, uint8_t* out, size_t blocks);

  // The block's last four bytes count, big-endian, and wrap as in GCM. Unlike J0, they are public.
  void (*ctr)(const AesKey& key, const Block& first_counter, const uint8_t* in, uint8_t* out, size_t size);

  // `chain` holds the IV, and afterwards the last ciphertext block.
  void (*cbc_encrypt)(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks);
  void (*cbc_decrypt)(const AesKey& key, Block& chain, const uint8_t* in, uint8_t* out, size_t blocks);

  // Runs any number of streams to their ends, `cbc_lanes` at a time; a lane whose stream ends takes the
  // next. All keys of one call have the same size.
  void (*cbc_encrypt_streams)(std::span<CbcStream> streams);
  size_t cbc_lanes;

  // Absorbs `data`, padded with zeros to whole blocks, into `state`, which is in GCM's byte order.
  void (*ghash)(const HashKey& key, Block& state, ByteView data);

  // Both return the tag of the ciphertext: gcm_open's caller compares it.
  Block (*gcm_seal)(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in, uint8_t* out);
  Block (*gcm_open)(const GcmKey& key, const PreCounter& j0, ByteView aad, ByteView in, uint8_t* out);

  // Optional, all or none: GCM without AAD that takes the first two rounds from a cache. J0 comes from a
  // 96-bit IV. A cache filled for another key, or other bytes 0, 5 and 10, gives wrong text under a valid
  // tag.
  void (*fill_counter_cache)(CounterCache& cache, const AesKey& key, const Block& j0) = nullptr;
  Block (*gcm_seal_cached)(const GcmKey& key, const CounterCache& cache, const PreCounter& j0, ByteView in,
                           uint8_t* out) = nullptr;
  Block (*gcm_open_cached)(const GcmKey& key, const CounterCache& cache, const PreCounter& j0, ByteView in,
                           uint8_t* out) = nullptr;
};

}  // namespace gcmcrypt::kernels
