// Shows what finished calls have left on the stack.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gcmcrypt::test {

inline constexpr size_t kStackWords = 8192;

// Moves the unused stack below the caller into `words`, and leaves zeros.
[[gnu::noinline]] inline void take_stack(uint64_t* words) {
  uint64_t stack[kStackWords];
  volatile uint64_t* unused = stack;
  asm volatile("" : "+r"(unused) : : "memory");
  for (size_t i = 0; i < kStackWords; ++i) {
    words[i] = unused[i];
    unused[i] = 0;
  }
}

}  // namespace gcmcrypt::test
