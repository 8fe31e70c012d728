// AES-256-GCM for numbered records: no AAD, and the IV is a base XOR the big-endian number.
#pragma once

#include "base/secret.h"
#include "cipher/gcm.h"

namespace gcmcrypt::cipher {

// Buffers follow the rules of Gcm. Records may come in any order, though neighbours are fastest.
// One object serves one thread. Making one is cheap.
class RecordCipher {
 public:
  using Key = std::span<const uint8_t, 32>;
  using BaseIv = std::span<const uint8_t, 12>;

  RecordCipher(Key key, BaseIv base_iv, const kernels::Kernel& kernel = active_kernel());
  RecordCipher(const RecordCipher&) = default;
  RecordCipher& operator=(const RecordCipher& other);
  ~RecordCipher();

  // Never seal two records with one number under one key.
  void seal(uint64_t number, ByteView plaintext, MutableBytes sealed);
  [[nodiscard]] bool open(uint64_t number, ByteView sealed, MutableBytes plaintext);

 private:
  template <bool kSealing>
  kernels::Block run(uint64_t number, ByteView in, uint8_t* out);
  template <bool kSealing>
  kernels::Block run_long(uint64_t number, ByteView in, uint8_t* out);

  kernels::GcmKey key_;
  Secret<kernels::kBlockSize> first_j0_;  // of record 0
  kernels::PreCounter j0_{{}, true};      // of the latest record
  uint64_t generation_;
  const kernels::Kernel* kernel_;
};

}  // namespace gcmcrypt::cipher
