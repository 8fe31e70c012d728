// libsodium's steps of SHA-256, on the SHA extensions where the CPU has them. Private to this folder.
#pragma once

#include <sodium.h>

namespace gcmcrypt::keys {

void sha256_update(crypto_hash_sha256_state* state, const uint8_t* bytes, size_t size);
void sha256_final(crypto_hash_sha256_state* state, uint8_t* digest);

}  // namespace gcmcrypt::keys
