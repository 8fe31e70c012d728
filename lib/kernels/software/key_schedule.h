// The key expansion of FIPS 197, with the S-box computed rather than looked up.
#pragma once

#include "base/secret.h"
#include "kernels/kernel.h"

namespace gcmcrypt::kernels::software {

struct RoundKeys {
  explicit RoundKeys(ByteView key);

  const uint8_t* operator[](size_t round) const { return &bytes[round * kBlockSize]; }

  unsigned rounds;
  Secret<15 * kBlockSize> bytes;
};

}  // namespace gcmcrypt::kernels::software
