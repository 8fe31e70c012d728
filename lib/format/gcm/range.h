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
// ciphertext to an unnamed file in `spool_directory`. Returns how many bytes it wrote.
uint64_t decrypt_range(const UnlockedFile& file, Range range, io::Sink& out,
                       const std::string& spool_directory);

// The size of the data, as its last record proves it. It uses up a source that has no size.
uint64_t verified_size(const UnlockedFile& file);

// Reading at any offset. Threads may share one.
class RandomAccess {
 public:
  // Verifies the last record. Armor is Failure::kUsage with ESPIPE, which tells the caller to use a stream.
  // `file` must outlive it.
  explicit RandomAccess(const UnlockedFile& file);

  // Of the data.
  uint64_t size() const { return size_; }
  // Returns less than the buffer's size only at the end. It fetches about 1 MiB at a time, and leaves no
  // unverified byte in `buffer`.
  size_t read(uint64_t offset, MutableBytes buffer) const;

 private:
  const UnlockedFile& file_;
  uint64_t size_;
};

}  // namespace gcmcrypt::format
