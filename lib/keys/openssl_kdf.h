// The two ways in which `openssl enc` turns a passphrase into a key and an IV.
#pragma once

#include <functional>

#include "base/secret.h"

namespace gcmcrypt::keys {

enum class Digest { kSha256, kSha384, kSha512, kSha1, kMd5 };

// Fills `out` from a salt and the passphrase that it holds. Threads may share it.
using Kdf = std::function<void(ByteView salt, MutableBytes out)>;

// RFC 8018, with HMAC. The padded keys are hashed here, once.
Kdf pbkdf2(Digest digest, ByteView passphrase, uint32_t iterations);

// One round of EVP_BytesToKey.
Kdf bytes_to_key(Digest digest, ByteView passphrase);

}  // namespace gcmcrypt::keys
