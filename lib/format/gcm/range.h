// Decrypting a part of a file.
#pragma once

#include <limits>

#include "format/gcm/reader.h"

namespace gcmcrypt::format {

struct Range {
  uint64_t start = 0;
  bool from_end = false;  // `start` counts back from the end
  uint64_t length = std::numeric_limits<uint64_t>::max();
};

// Verifies the records that the range touches, and the last one if the range reaches the end or is measured
// from it. It reads no others where it can seek. To measure a stream from its end, it first copies the
// ciphertext to an unnamed file in $TMPDIR.
void decrypt_range(const UnlockedFile& file, Range range, io::Sink& out);

}  // namespace gcmcrypt::format
