// Fewer, larger transfers keep a pipe from costing more than the cipher.
#pragma once

#include "base/descriptor.h"

namespace gcmcrypt::io {

// Each wide pipe counts against its user's allowance, and past that all of the user's new pipes are tiny.
// So a pipe is widened only after 4 MiB have passed through it.
class PipeWidener {
 public:
  // Call it for each transfer. It does nothing to other files.
  void count(const File& file, size_t size) {
    if (carried_ >= kBusy) return;
    carried_ += size;
    if (carried_ < kBusy) return;
    const int width = fcntl(file.number(), F_GETPIPE_SZ);
    if (width > 0 && width < kWidth) fcntl(file.number(), F_SETPIPE_SZ, kWidth);
  }

 private:
  static constexpr size_t kBusy = 4 * kMiB;
  static constexpr int kWidth = 1 * kMiB;

  size_t carried_ = 0;
};

}  // namespace gcmcrypt::io
