// Ways to compute GHASH without a carry-less multiplier. The kernels ship the fastest constant-time one.
#pragma once

#include <memory>

#include "kernels/kernel.h"

namespace gcmcrypt::test {

class Ghash {
 public:
  virtual ~Ghash() = default;
  // `blocks` is a whole number of blocks.
  virtual void absorb(kernels::Block& state, ByteView blocks) = 0;
};

// GHASH as a kernel computes it.
std::unique_ptr<Ghash> kernel_ghash(const kernels::Kernel& kernel, const kernels::Block& h);

// Umair's method, which leaves 128 blocks for `remainder` to hash under the same key.
std::unique_ptr<Ghash> characteristic_ghash(std::unique_ptr<Ghash> remainder, const kernels::Block& h);

struct GhashMethod {
  const char* name;
  std::unique_ptr<Ghash> (*make)(const kernels::Block& h);
};

extern const GhashMethod kIntegerMultiplies;  // the one that is shipped
extern const GhashMethod kScalarMultiplies;   // the same without vectors, as in the portable kernel
extern const GhashMethod kKasperSchwabe;
extern const GhashMethod kCharacteristic;  // its remainder by integer multiplies
extern const GhashMethod kTables;          // not constant-time
extern const GhashMethod kBitSerial;       // the baseline of Umair's thesis
extern const GhashMethod kCharacteristicBitSerial;

inline constexpr std::array kGhashMethods = {&kIntegerMultiplies,      &kScalarMultiplies, &kKasperSchwabe,
                                             &kCharacteristic,         &kTables,           &kBitSerial,
                                             &kCharacteristicBitSerial};

}  // namespace gcmcrypt::test
