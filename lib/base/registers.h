// A signal, or the dynamic linker, would copy what is left in the vector registers to the stack.
#pragma once

#define GCMCRYPT_LOW_REGISTERS                                                                               \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", \
      "xmm13", "xmm14", "xmm15"

namespace gcmcrypt {

// Zeroes xmm0 to xmm15. It does nothing on other processors.
[[gnu::always_inline]] inline void wipe_low_registers() {
#if defined(__x86_64__)
  asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pxor %%xmm\\n, %%xmm\\n\n .endr" ::
                   : GCMCRYPT_LOW_REGISTERS, "memory");
#endif
}

}  // namespace gcmcrypt
