// Compiles part of a file for a wider instruction set.
//
// The other headers of this folder are included between the two macros, once for each kernel, and keep their
// contents private to that file. Everything else is included here, before them. A compiler flag would also
// widen the standard library's inline functions, and the linker might give those copies to the whole program.
#pragma once

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/registers.h"
#include "base/secret.h"
#include "kernels/implementations.h"

#define GCMCRYPT_PRAGMA(text) _Pragma(#text)

#if defined(__clang__)
#define GCMCRYPT_BEGIN_TARGET(features) \
  GCMCRYPT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define GCMCRYPT_END_TARGET GCMCRYPT_PRAGMA(clang attribute pop)
#else
#define GCMCRYPT_BEGIN_TARGET(features) \
  GCMCRYPT_PRAGMA(GCC push_options) GCMCRYPT_PRAGMA(GCC target(features))
#define GCMCRYPT_END_TARGET GCMCRYPT_PRAGMA(GCC pop_options)
#endif

// Arrays of vectors stay in registers only if every function that sees them is inlined and its loops
// unrolled. With a sanitizer's checks, that much code would take minutes to compile.
#if defined(GCMCRYPT_SANITIZED)
#define GCMCRYPT_INLINE inline
#define GCMCRYPT_UNROLL
#elif defined(__clang__)
#define GCMCRYPT_INLINE [[gnu::always_inline]] inline
#define GCMCRYPT_UNROLL GCMCRYPT_PRAGMA(unroll)
#else
#define GCMCRYPT_INLINE [[gnu::always_inline]] inline
#define GCMCRYPT_UNROLL GCMCRYPT_PRAGMA(GCC unroll 16)
#endif
