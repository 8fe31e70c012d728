#pragma once

#include "base/bytes.h"

namespace gcmcrypt::keys {

// Its time does not tell where secret text leaves ASCII.
inline bool is_ascii(ByteView text) {
  uint8_t all_bits = 0;
  for (const uint8_t byte : text) all_bits |= byte;
  return all_bits < 0x80;
}

}  // namespace gcmcrypt::keys
