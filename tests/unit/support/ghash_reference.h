// GHASH a bit at a time, as NIST SP 800-38D defines it. Slow, and not constant-time.
#pragma once

#include <algorithm>

#include "kernels/kernel.h"

namespace gcmcrypt::test {

using kernels::Block;
using kernels::kBlockSize;

inline Block field_add(Block a, ByteView b) {
  for (size_t i = 0; i < b.size(); ++i) a[i] ^= b[i];
  return a;
}

inline Block field_multiply(const Block& a, const Block& b) {
  uint64_t high = load_big_endian<uint64_t>(&b[0]), low = load_big_endian<uint64_t>(&b[8]);
  uint64_t sum_high = 0, sum_low = 0;
  for (size_t i = 0; i < 128; ++i) {
    if ((a[i / 8] >> (7 - i % 8) & 1) != 0) sum_high ^= high, sum_low ^= low;
    const uint64_t reduction = (low & 1) * (uint64_t{0xe1} << 56);
    low = low >> 1 | high << 63;
    high = high >> 1 ^ reduction;
  }
  Block product;
  std::copy_n(big_endian(sum_high).begin(), 8, &product[0]);
  std::copy_n(big_endian(sum_low).begin(), 8, &product[8]);
  return product;
}

// a^(2^128 - 2).
inline Block field_invert(Block a) {
  Block inverse{0x80};
  for (int i = 1; i < 128; ++i) {
    a = field_multiply(a, a);
    inverse = field_multiply(inverse, a);
  }
  return inverse;
}

inline Block reference_ghash(const Block& h, Block state, ByteView data) {
  for (size_t at = 0; at < data.size(); at += kBlockSize) {
    state = field_multiply(field_add(state, data.subspan(at, std::min(kBlockSize, data.size() - at))), h);
  }
  return state;
}

inline Block lengths_block(uint64_t aad_size, uint64_t text_size) {
  Block block;
  std::copy_n(big_endian(8 * aad_size).begin(), 8, &block[0]);
  std::copy_n(big_endian(8 * text_size).begin(), 8, &block[8]);
  return block;
}

}  // namespace gcmcrypt::test
