// Leaves no secret in the vector registers or on the stack when a kernel returns.
#pragma once

#include "kernels/x86/target.h"

namespace gcmcrypt::kernels {
namespace {

// More than the frames of any call but those that wipe a large array themselves. A test checks it.
inline constexpr size_t kSpillArea = 768;

// Zeroes the stack just below the caller's frame, where the frames of its earlier calls were. A local array
// would leave a gap for its alignment and the stack protector.
template <class V, size_t kSize>
GCMCRYPT_INLINE void wipe_stack() {
  size_t size = kSize;
  asm volatile("" : "+r"(size) : : "memory");  // or the space would become part of the frame
  auto* stack = static_cast<uint8_t*>(__builtin_alloca(size));
  V zero = V::zero();
  zero.pin();  // or the loop becomes a `rep stos`, which is slow to start
  GCMCRYPT_UNROLL
  for (size_t at = 0; at < kSize; at += V::kSize) zero.store(stack + at);
  asm volatile("" : : "r"(stack) : "memory");
}

// Calls a function, then wipes the registers and the `kSpilled` bytes of stack where the compiler may have
// put secrets. With 32 registers few calls spill a secret, so short records are spared that cost.
template <class V, auto kFunction, size_t kSpilled = V::kRegisters == 32 ? 0 : kSpillArea>
struct Wiping;

template <class V, class Result, class... Arguments, Result (*kFunction)(Arguments...), size_t kSpilled>
struct Wiping<V, kFunction, kSpilled> {
  static Result call(Arguments... arguments) {
    const Wiping at_return;
    if constexpr (kSpilled == 0) {
      return kFunction(arguments...);
    } else {
      return in_own_frame(arguments...);
    }
  }

  [[gnu::noinline]] static Result in_own_frame(Arguments... arguments) { return kFunction(arguments...); }

  GCMCRYPT_INLINE ~Wiping() {
    V::wipe_registers();
    if constexpr (kSpilled != 0) wipe_stack<V, kSpilled>();
  }
};

}  // namespace
}  // namespace gcmcrypt::kernels
