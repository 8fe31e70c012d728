#include "base/secret.h"

#include <sys/prctl.h>

#include <cstring>

namespace gcmcrypt {

void wipe(void* memory, size_t size) {
  if (size != 0) explicit_bzero(memory, size);
}

bool equal_in_constant_time(ByteView a, ByteView b) {
  if (a.size() != b.size()) return false;
  unsigned difference = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    difference |= a[i] ^ b[i];
    // Hides the value, so that the compiler cannot leave the loop early.
    asm volatile("" : "+r"(difference));
  }
  return difference == 0;
}

void forbid_core_dumps() {
  // Unlike RLIMIT_CORE, this also binds a core_pattern that is a pipe, and child programs do not inherit it.
  prctl(PR_SET_DUMPABLE, 0);
}

}  // namespace gcmcrypt
