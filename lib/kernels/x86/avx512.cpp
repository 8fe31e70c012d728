// VAES and VPCLMULQDQ on 512 bits.
#include "kernels/x86/target.h"

GCMCRYPT_BEGIN_TARGET("avx512f,avx512bw,avx512vl,bmi2,aes,pclmul,vaes,vpclmulqdq")
#include "kernels/x86/make_kernel.h"
#include "kernels/x86/vec512.h"
GCMCRYPT_END_TARGET

namespace gcmcrypt::kernels {

constinit const Kernel kAvx512 = make_kernel<Vec512>("avx512");
constinit const Kernel kAvx512OnZen5 = with_wide_cbc<Vec512>(make_kernel<Vec512>("avx512"));

}  // namespace gcmcrypt::kernels
