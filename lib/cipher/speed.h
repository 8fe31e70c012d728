// Times a kernel through the calls that the product makes.
#pragma once

#include "kernels/kernel.h"

namespace gcmcrypt::cipher {

inline constexpr std::array<std::string_view, 7> kOperations = {
    "gcm-seal", "gcm-open", "ghash", "ctr", "cbc-encrypt", "cbc-encrypt-multi", "cbc-decrypt"};

// AES-256 on one core in GB/s: the median of several rounds that take about 0.15 s in all.
//
// Each call takes `bytes`, rounded up to whole blocks for CBC, and from each of the kernel's lanes for
// cbc-encrypt-multi. Each GCM record has a new number, so the counter cache's upkeep is included. A size too
// large for the time allowed is cut down. Throws Error(Failure::kUsage) for an unknown operation or no bytes.
double measure_speed(const kernels::Kernel& kernel, std::string_view operation, size_t bytes);

}  // namespace gcmcrypt::cipher
