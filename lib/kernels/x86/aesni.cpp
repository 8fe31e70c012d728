// AES-NI and PCLMULQDQ on 128 bits, without AVX.
#include "kernels/x86/target.h"

GCMCRYPT_BEGIN_TARGET("sse4.1,aes,pclmul")
#include "kernels/x86/make_kernel.h"
#include "kernels/x86/vec128.h"
GCMCRYPT_END_TARGET

namespace gcmcrypt::kernels {

constinit const Kernel kAesni = make_kernel<Vec128>("aesni");

}  // namespace gcmcrypt::kernels
