// valgrind check_taint KERNEL [--leaky]
//
// Marks keys, IVs and data as undefined, so that memcheck reports each branch or address that depends on
// them. Exits with 1 if an operation has any report beyond its verdicts, and with 77 if valgrind's CPU lacks
// the kernel.
#include <valgrind/memcheck.h>

#include <cstdio>

#include "kernels/dispatch.h"
#include "operations.h"
#include "support/samples.h"

namespace gcmcrypt::test {
namespace {

// The aesni kernel has code for each count of blocks up to eight, alone and after its batches of 128 bytes.
constexpr size_t kSizes[] = {0,   1,   16,  31,  48,  64,  80,  90,   100,  128,  129,
                             160, 170, 192, 200, 250, 256, 577, 1500, 4200, 16384};

bool is_clean(const kernels::Kernel& kernel, const Operation& operation) {
  Samples samples(1);
  for (const size_t key_size : {16U, 24U, 32U}) {
    for (const size_t size : kSizes) {
      const Bytes secret = samples.bytes(kSecretsBeforeText + size);
      VALGRIND_MAKE_MEM_UNDEFINED(secret.data(), secret.size());
      const unsigned before = VALGRIND_COUNT_ERRORS;
      operation.run(kernel, secrets_in(secret, key_size));
      const unsigned reports = VALGRIND_COUNT_ERRORS - before;
      // Too few would mean that the marks did not reach the tag.
      if (reports == operation.verdicts) continue;
      std::printf("%s: %u reports instead of %u, with a key of %zu and a text of %zu bytes\n", operation.name,
                  reports, operation.verdicts, key_size, size);
      return false;
    }
  }
  std::printf("%s: clean\n", operation.name);
  return true;
}

}  // namespace
}  // namespace gcmcrypt::test

int main(int argc, char** argv) try {
  using namespace gcmcrypt;
  const bool leaky = argc == 3 && std::string_view(argv[2]) == "--leaky";
  if ((argc != 2 && !leaky) || RUNNING_ON_VALGRIND == 0) {
    std::fprintf(stderr, "usage: valgrind check_taint KERNEL [--leaky]\n");
    return 2;
  }
  const kernels::Kernel* kernel = kernels::find_kernel(argv[1]);
  if (kernel == nullptr) return 77;
  std::printf("kernel: %s\n", std::string(kernel->name).c_str());
  bool clean = true;
  for (const test::Operation& operation : leaky ? test::leaky_operations() : test::product_operations()) {
    clean &= test::is_clean(*kernel, operation);
  }
  return clean ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "check_taint: %s\n", error.what());
  return 2;
}
