// The kernels themselves. Reach them through dispatch.h, which knows whether this CPU can run them.
#pragma once

#include "kernels/kernel.h"

namespace gcmcrypt::kernels {

extern const Kernel kAvx512;
extern const Kernel kAvx512OnZen5;
extern const Kernel kAvx2;
extern const Kernel kAesni;
extern const Kernel kArmv8;
extern const Kernel kBitsliced;
extern const Kernel kPortable;

}  // namespace gcmcrypt::kernels
