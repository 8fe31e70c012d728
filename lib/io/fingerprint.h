// A checksum of what was read from a file, to tell later whether the file still holds it.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

#include "base/descriptor.h"

namespace gcmcrypt::io {

// It is linear, so the pieces may come in any order and be cut anywhere, and it costs far less than the
// cipher. It is not cryptographic, since whoever could forge it could also write the file.
class Fingerprint {
 public:
  // Any number of threads may call it at once. A byte that is read again counts as it was first seen.
  void add(uint64_t offset, ByteView bytes);

  // The rest are for when the reading is over.
  // Reads the same bytes of `file` again, and compares.
  bool matches(const File& file) const;
  // The offset after the last byte read.
  uint64_t end() const { return extents_.empty() ? 0 : extents_.rbegin()->first; }
  // Before the first read.
  std::chrono::system_clock::time_point started() const { return started_; }

 private:
  std::chrono::system_clock::time_point started_ = std::chrono::system_clock::now();
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> extents_;  // from the end of each to its start; no two touch
  std::atomic<uint64_t> sum_ = 0;
};

}  // namespace gcmcrypt::io
