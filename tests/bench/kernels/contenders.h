// Each library's way of doing a piece of work.
#pragma once

#include <string>

#include "kernels/kernel.h"
#include "work.h"

namespace gcmcrypt::bench {

using namespace workload;

enum class Output { kFromInput, kInPlace, kNone };

struct Contender {
  std::string name;
  Run run;  // empty if this library is not at hand
  Output output = Output::kFromInput;
};

Contender ours(const Work& work, const kernels::Kernel& kernel);
// CBC encryption of the streams, one after another.
Contender ours_in_turn(const Work& work, const kernels::Kernel& kernel);
// Ours as it was, for GCM and multi-buffer CBC.
Contender previous_release(const Work& work, const kernels::Kernel& kernel);

// IPsec-MB's code for the instruction set of that kernel.
Contender ipsec_mb(const Work& work, const kernels::Kernel& kernel);
// AES-256-GCM with a 12-byte IV and no AAD.
Contender ring(const Work& work, const kernels::Kernel&);
// Its path, from $GCMCRYPT_RING, or null.
const char* ring_library();
Contender openssl(const Work& work, const kernels::Kernel&);
Contender bearssl_constant_time(const Work& work, const kernels::Kernel&);
// BearSSL's table AES, and for GCM our own table GHASH: the kind of code that the papers compare with.
Contender tables(const Work& work, const kernels::Kernel&);
// The hardware's limit: nothing but the AES rounds and multiplies that the avx512 kernel needs.
Contender bare_instructions(const Work& work, const kernels::Kernel&);

}  // namespace gcmcrypt::bench
