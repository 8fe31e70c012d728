// GHASH without a carry-less multiplier, by masked integer multiplication. See Kernel for the contract.
#pragma once

#include "kernels/kernel.h"

namespace gcmcrypt::kernels::software {

void expand_hash_key(HashKey& expanded, const Block& h);
void ghash(const HashKey& key, Block& state, ByteView data);

}  // namespace gcmcrypt::kernels::software
