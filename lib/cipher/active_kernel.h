// The kernel that this process uses.
#pragma once

#include "kernels/kernel.h"

namespace gcmcrypt::cipher {

// The kernel of this name, or for an empty name the fastest, once it has given its known answers.
// Throws Error: Failure::kUsage if the name is unknown or this CPU lacks it, Failure::kSystem for a wrong
// answer.
const kernels::Kernel& choose_kernel(std::string_view name);

// choose_kernel() of $GCMCRYPT_KERNEL, chosen on first use.
const kernels::Kernel& active_kernel();

}  // namespace gcmcrypt::cipher
