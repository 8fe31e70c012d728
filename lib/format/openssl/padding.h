// PKCS#7 padding: 1 to 16 bytes, each of which holds their number.
#pragma once

#include <algorithm>

#include "base/masks.h"
#include "cipher/cbc.h"

namespace gcmcrypt::format {

// Pads the first `size` bytes of `buffer`, which has room, and returns them with their padding.
inline MutableBytes pad(MutableBytes buffer, size_t size) {
  const size_t count = cipher::kBlockSize - size % cipher::kBlockSize;
  std::ranges::fill(buffer.subspan(size, count), static_cast<uint8_t>(count));
  return buffer.first(size + count);
}

// The size of the padding that ends the last block, or 0 if it is bad. Constant-time.
inline size_t padding_size(std::span<const uint8_t, cipher::kBlockSize> block) {
  const uint32_t count = block.back();
  uint32_t valid = mask_if_between(count, 1, cipher::kBlockSize);
  for (uint32_t place = 1; place <= block.size(); ++place) {
    valid &= ~mask_if_between(place, 1, count) | mask_if_equal(block[block.size() - place], count);
  }
  return valid & count;
}

}  // namespace gcmcrypt::format
