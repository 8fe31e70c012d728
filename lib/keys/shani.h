// SHA-256 on the x86 SHA extensions, which libsodium does not use. It is most of the cost of a small `openssl
// enc` file, and of a sender's proof. Private to this folder.
#pragma once

#include "base/secret.h"

namespace gcmcrypt::keys {

#if defined(__x86_64__)

bool has_shani();

// Absorbs whole blocks of 64 bytes.
void compress_on_shani(std::span<uint32_t, 8> state, ByteView blocks);

// SHA-256's state after one of HMAC's padded keys.
using PadState = std::span<const uint32_t, 8>;

// PBKDF2's inner loop. `blocks` holds U(1) of two blocks of output, and afterwards U(1) ^ ... ^ U(iterations)
// of each.
void iterate_on_shani(PadState inner, PadState outer, std::span<uint8_t, 64> blocks, uint32_t iterations);

#endif

}  // namespace gcmcrypt::keys
