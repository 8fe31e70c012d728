// VAES and VPCLMULQDQ on 256 bits.
#include "kernels/x86/target.h"

GCMCRYPT_BEGIN_TARGET("avx2,aes,pclmul,vaes,vpclmulqdq")
#include "kernels/x86/make_kernel.h"
#include "kernels/x86/vec256.h"
GCMCRYPT_END_TARGET

namespace gcmcrypt::kernels {

constinit const Kernel kAvx2 = make_kernel<Vec256>("avx2");

}  // namespace gcmcrypt::kernels
