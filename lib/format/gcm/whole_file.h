// Encrypting and decrypting a source from start to end, on several threads: the fast path beside stream.h.
#pragma once

#include "format/gcm/reader.h"
#include "format/gcm/writer.h"

namespace gcmcrypt::format {

// The last record is written only when `plaintext` has come to its true end.
void encrypt(io::Source& plaintext, io::Sink& out, const Audience& audience, unsigned threads,
             const WriteOptions& options = {});

// Only verified chunks reach `out`. The data is whole only if this returns.
void decrypt(const UnlockedFile& file, io::Sink& out, unsigned threads);

// Encrypts the same data under a new file key. Plaintext exists only in the threads' buffers.
void reencrypt(const UnlockedFile& file, io::Sink& out, const Audience& audience, unsigned threads,
               const WriteOptions& options = {});

}  // namespace gcmcrypt::format
