// Comparisons of small secret values that give all ones or all zeros, without a branch.
#pragma once

#include <cstdint>

namespace gcmcrypt {

// All three values are below 2^31.
inline uint32_t mask_if_between(uint32_t value, uint32_t low, uint32_t high) {
  uint32_t outside = ((value - low) | (high - value)) >> 31;
  // Hides that this is one bit, which a compiler would turn back into a branch.
  asm("" : "+r"(outside));
  return outside - 1;
}

inline uint32_t mask_if_equal(uint32_t a, uint32_t b) { return mask_if_between(a, b, b); }

}  // namespace gcmcrypt
