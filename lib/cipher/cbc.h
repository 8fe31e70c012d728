// AES-CBC on whole blocks; padding is the caller's job. It authenticates nothing.
//
// Keys have 16, 24 or 32 bytes, and threads may share them. `in` and `out` have one size, a multiple of
// kBlockSize, and either start at the same address or do not overlap. A call that breaks these rules throws
// Error. `chain` is the ciphertext block before `in`, or the IV; afterwards it is the last ciphertext block.
#pragma once

#include "cipher/active_kernel.h"

namespace gcmcrypt::cipher {

using kernels::Block;
using kernels::kBlockSize;

class CbcEncryptionKey;

struct CbcStream {
  const CbcEncryptionKey* key;
  Block chain;
  ByteView in;
  MutableBytes out;
};

// Encrypts independent streams together, which is several times as fast as one after another. Their
// number, lengths and keys are free. Each `chain` is advanced; `in` and `out` stay as they are.
void cbc_encrypt_streams(std::span<CbcStream> streams);

// How many streams it takes to reach full speed.
inline size_t cbc_lanes(const kernels::Kernel& kernel = active_kernel()) { return kernel.cbc_lanes; }

class CbcEncryptionKey {
 public:
  explicit CbcEncryptionKey(ByteView key, const kernels::Kernel& kernel = active_kernel());
  CbcEncryptionKey(const CbcEncryptionKey&) = default;
  CbcEncryptionKey& operator=(const CbcEncryptionKey&) = default;
  ~CbcEncryptionKey();

  void encrypt(Block& chain, ByteView in, MutableBytes out) const;

 private:
  friend void cbc_encrypt_streams(std::span<CbcStream> streams);

  kernels::AesKey key_;
  const kernels::Kernel* kernel_;
};

class CbcDecryptionKey {
 public:
  explicit CbcDecryptionKey(ByteView key, const kernels::Kernel& kernel = active_kernel());
  CbcDecryptionKey(const CbcDecryptionKey&) = default;
  CbcDecryptionKey& operator=(const CbcDecryptionKey&) = default;
  ~CbcDecryptionKey();

  // May start at any block of a stream, so threads can divide one among them.
  void decrypt(Block& chain, ByteView in, MutableBytes out) const;

 private:
  kernels::AesKey key_;
  const kernels::Kernel* kernel_;
};

}  // namespace gcmcrypt::cipher
