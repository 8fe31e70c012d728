#include "api/boundary.h"
#include "cipher/active_kernel.h"

const char* gcmcrypt_version() { return GCMCRYPT_VERSION; }

const char* gcmcrypt_kernel() {
  const char* name = "";
  // Each kernel's name is a string literal, and so ends with a NUL.
  gcmcrypt::api::guarded(nullptr, [&] { name = gcmcrypt::cipher::active_kernel().name.data(); });
  return name;
}
