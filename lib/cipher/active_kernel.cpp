#include "cipher/active_kernel.h"

#include <cstdlib>
#include <functional>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "kernels/dispatch.h"

namespace gcmcrypt::cipher {
namespace {

std::string supported_names() {
  return joined(kernels::supported_kernels(), ", ", std::mem_fn(&kernels::Kernel::name));
}

std::string_view requested_name() {
  const char* name = std::getenv("GCMCRYPT_KERNEL");
  return name != nullptr ? name : "";
}

}  // namespace

const kernels::Kernel& choose_kernel(std::string_view name) {
  const kernels::Kernel* kernel =
      name.empty() ? kernels::supported_kernels().front() : kernels::find_kernel(name);
  if (kernel == nullptr) {
    throw Error(Failure::kUsage, "GCMCRYPT_KERNEL: not a kernel that this CPU can run",
                "unset it, or choose one of: " + supported_names());
  }
  if (!kernels::passes_known_answers(*kernel)) {
    throw Error(Failure::kSystem, "kernel " + std::string(kernel->name) + ": wrong answer in its self-test",
                "this build or CPU is faulty; GCMCRYPT_KERNEL chooses among: " + supported_names());
  }
  return *kernel;
}

const kernels::Kernel& active_kernel() {
  static const kernels::Kernel* const kernel = &choose_kernel(requested_name());
  return *kernel;
}

}  // namespace gcmcrypt::cipher
