#include "kernels/dispatch.h"

#include <algorithm>

#include "kernels/implementations.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__AARCH64EL__)
#include <sys/auxv.h>
#endif

namespace gcmcrypt::kernels {
namespace {

// Each architecture's all_kernels() lists them fastest first, with null for those that this CPU cannot run.

#if defined(__x86_64__)

struct Cpuid {
  explicit Cpuid(unsigned leaf) { __get_cpuid_count(leaf, 0, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// XCR0: the registers that the operating system saves when it switches threads.
constexpr unsigned kYmmState = 0x06;
constexpr unsigned kZmmState = 0xe6;

unsigned saved_registers() {
  unsigned low = 0, high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The server and desktop models of AMD's family 1Ah. Most mobile ones have units of half the width, and no
// flag that says so reaches a virtual machine.
bool is_full_width_zen5(unsigned signature) {
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  const unsigned model_group = signature >> 16 & 0xf;
  return Cpuid(0).ebx == signature_AMD_ebx && family == 0x1a && (model_group <= 1 || model_group == 4);
}

auto all_kernels() {
  const Cpuid basic(1);
  const bool aesni = has_all(basic.ecx, bit_SSSE3 | bit_SSE4_1 | bit_AES | bit_PCLMUL);
  const Cpuid extended(7);
  const unsigned saved = has_all(basic.ecx, bit_OSXSAVE) ? saved_registers() : 0;
  const bool avx2 = aesni && has_all(saved, kYmmState) && has_all(basic.ecx, bit_AVX) &&
                    has_all(extended.ebx, bit_AVX2) && has_all(extended.ecx, bit_VAES | bit_VPCLMULQDQ);
  const bool avx512 = avx2 && has_all(saved, kZmmState) &&
                      has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512VL | bit_BMI2);
  const bool ssse3 = has_all(basic.ecx, bit_SSSE3);
  const Kernel* widest = is_full_width_zen5(basic.eax) ? &kAvx512OnZen5 : &kAvx512;
  return std::array{
      avx512 ? widest : nullptr,
      avx2 ? &kAvx2 : nullptr,
      aesni ? &kAesni : nullptr,
      ssse3 ? &kBitsliced : nullptr,
      &kPortable,
  };
}

#elif defined(__AARCH64EL__)

auto all_kernels() {
  constexpr unsigned long kNeeded = HWCAP_AES | HWCAP_PMULL;
  const bool armv8 = (getauxval(AT_HWCAP) & kNeeded) == kNeeded;
  return std::array{armv8 ? &kArmv8 : nullptr, &kPortable};
}

#else

auto all_kernels() { return std::array{&kPortable}; }

#endif

}  // namespace

std::span<const Kernel* const> supported_kernels() {
  static auto kernels = all_kernels();
  static const auto end = std::remove(kernels.begin(), kernels.end(), nullptr);
  return {kernels.begin(), end};
}

const Kernel* find_kernel(std::string_view name) {
  for (const Kernel* kernel : supported_kernels()) {
    if (kernel->name == name) return kernel;
  }
  return nullptr;
}

}  // namespace gcmcrypt::kernels
