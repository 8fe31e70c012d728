// AES-GCM with a full tag. For a stream of records, record_cipher.h is faster.
#pragma once

#include "cipher/active_kernel.h"

namespace gcmcrypt::cipher {

inline constexpr size_t kTagSize = 16;

// `sealed` is the ciphertext and then the tag: exactly kTagSize longer than `plaintext`. The two either
// start at the same address or do not overlap. A call that breaks these rules throws Error.
// Threads may share one object.
class Gcm {
 public:
  // The key has 16, 24 or 32 bytes.
  explicit Gcm(ByteView key, const kernels::Kernel& kernel = active_kernel());
  Gcm(const Gcm&) = default;
  Gcm& operator=(const Gcm&) = default;
  ~Gcm();

  // The IV has any length but zero.
  void seal(ByteView iv, ByteView aad, ByteView plaintext, MutableBytes sealed) const;
  // False, with `plaintext` zeroed, if the tag is wrong or `sealed` is too short to have one.
  [[nodiscard]] bool open(ByteView iv, ByteView aad, ByteView sealed, MutableBytes plaintext) const;

 private:
  kernels::GcmKey key_;
  const kernels::Kernel* kernel_;
};

}  // namespace gcmcrypt::cipher
