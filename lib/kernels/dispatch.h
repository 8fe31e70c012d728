// Which kernels exist, and which of them this CPU can run.
#pragma once

#include "kernels/kernel.h"

namespace gcmcrypt::kernels {

// Fastest first. A kernel is listed only if the operating system also saves its registers.
std::span<const Kernel* const> supported_kernels();

// Null if there is no such kernel, or if this CPU lacks it.
const Kernel* find_kernel(std::string_view name);

// Checks the kernel against known answers: a few kilobytes of work.
[[nodiscard]] bool passes_known_answers(const Kernel& kernel);

}  // namespace gcmcrypt::kernels
