// PBKDF2's inner loop on the x86 SHA extensions, which libsodium does not use. It is nearly all the cost of a
// small `openssl enc` file. Private to this folder.
#pragma once

#include "base/secret.h"

namespace gcmcrypt::keys {

#if defined(__x86_64__)

bool has_shani();

// HMAC's key, with one of its pads.
using PaddedKey = std::span<const uint8_t, 64>;

// `blocks` holds U(1) of two blocks of output, and afterwards U(1) ^ ... ^ U(iterations) of each.
void iterate_on_shani(PaddedKey inner, PaddedKey outer, std::span<uint8_t, 64> blocks, uint32_t iterations);

#endif

}  // namespace gcmcrypt::keys
