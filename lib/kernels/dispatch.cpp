#include "kernels/dispatch.h"

#include "kernels/implementations.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__AARCH64EL__)
#include <sys/auxv.h>
#endif

namespace gcmcrypt::kernels {
namespace {

class KernelList {
 public:
  void add_if(bool supported, const Kernel& kernel) {
    if (supported) kernels_[size_++] = &kernel;
  }
  std::span<const Kernel* const> view() const { return {kernels_.data(), size_}; }

 private:
  std::array<const Kernel*, 5> kernels_{};
  size_t size_ = 0;
};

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

void add_hardware_kernels(KernelList& list) {
  const Cpuid basic(1);
  const bool aesni = has_all(basic.ecx, bit_SSSE3 | bit_SSE4_1 | bit_AES | bit_PCLMUL);
  const Cpuid extended(7);
  const unsigned saved = has_all(basic.ecx, bit_OSXSAVE) ? saved_registers() : 0;
  const bool avx2 = aesni && has_all(saved, kYmmState) && has_all(basic.ecx, bit_AVX) &&
                    has_all(extended.ebx, bit_AVX2) && has_all(extended.ecx, bit_VAES | bit_VPCLMULQDQ);
  const bool avx512 = avx2 && has_all(saved, kZmmState) &&
                      has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512VL | bit_BMI2);

  list.add_if(avx512, kAvx512);
  list.add_if(avx2, kAvx2);
  list.add_if(aesni, kAesni);
  list.add_if(has_all(basic.ecx, bit_SSSE3), kBitsliced);
}

#elif defined(__AARCH64EL__)

void add_hardware_kernels(KernelList& list) {
  constexpr unsigned long kNeeded = HWCAP_AES | HWCAP_PMULL;
  list.add_if((getauxval(AT_HWCAP) & kNeeded) == kNeeded, kArmv8);
}

#else

void add_hardware_kernels(KernelList&) {}

#endif

KernelList detect_kernels() {
  KernelList list;
  add_hardware_kernels(list);
  list.add_if(true, kPortable);
  return list;
}

}  // namespace

std::span<const Kernel* const> supported_kernels() {
  static const KernelList list = detect_kernels();
  return list.view();
}

const Kernel* find_kernel(std::string_view name) {
  for (const Kernel* kernel : supported_kernels()) {
    if (kernel->name == name) return kernel;
  }
  return nullptr;
}

}  // namespace gcmcrypt::kernels
