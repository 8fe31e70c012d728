// A signal, or the dynamic linker, would copy what is left in the vector registers to the stack.
#pragma once

#define GCMCRYPT_LOW_REGISTERS                                                                               \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", \
      "xmm13", "xmm14", "xmm15"

namespace gcmcrypt {

#if defined(__x86_64__)

[[gnu::always_inline]] inline void wipe_low_registers() {
  asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pxor %%xmm\\n, %%xmm\\n\n .endr" ::
                   : GCMCRYPT_LOW_REGISTERS, "memory");
}

[[gnu::target("avx512vl")]] inline void wipe_high_registers() {
  asm volatile(
      ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n vpxord %%xmm\\n, %%xmm\\n, %%xmm\\n\n "
      ".endr" ::
          : "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26",
            "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "memory");
}

// The C library and libsodium use zmm16 to zmm31 wherever there are such, however we were compiled.
inline void wipe_vector_registers() {
  wipe_low_registers();
  if (__builtin_cpu_supports("avx512vl")) wipe_high_registers();
}

#else

inline void wipe_vector_registers() {}

#endif

}  // namespace gcmcrypt
