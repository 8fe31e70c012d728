// For code with too many secret temporaries to wipe by name. Private to this folder.
#pragma once

#include "base/secret.h"

namespace gcmcrypt::keys {

// Runs `work` in a frame of its own, then zeroes the stack that it used. A test checks that the area is
// enough.
template <class Work>
auto with_wiped_stack(Work work) {
  struct Wiper {
    [[gnu::noinline]] ~Wiper() {
      uint8_t area[16 * kKiB];
      wipe(area, sizeof area);
    }
  } const at_return;
  return [&]() __attribute__((noinline)) { return work(); }
  ();
}

}  // namespace gcmcrypt::keys
