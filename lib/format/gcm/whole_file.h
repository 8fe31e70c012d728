// Encrypting and decrypting from start to end.
#pragma once

#include "format/gcm/reader.h"

namespace gcmcrypt::format {

// The last record is written only when `plaintext` has come to its true end.
void encrypt(io::Source& plaintext, io::Sink& out, const Audience& audience, unsigned threads);

// Only verified chunks reach `out`. The data is whole only if this returns.
void decrypt(const UnlockedFile& file, io::Sink& out, unsigned threads);

// Encrypts the same data under a new file key. Plaintext exists only in the threads' buffers.
void reencrypt(const UnlockedFile& file, io::Sink& out, const Audience& audience, unsigned threads);

}  // namespace gcmcrypt::format
