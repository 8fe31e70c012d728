// Encrypting many files at once in OpenSSL's format, one in each lane of the multi-buffer kernel.
#pragma once

#include "cmd/batch/batch.h"
#include "format/openssl/encrypt.h"

namespace gcmcrypt::cmd {

// One thread's share of the batch, with up to `most_lanes` files in progress.
void encrypt_in_lanes(Batch& batch, const format::OpensslKeying& keying, format::OpensslText text,
                      size_t most_lanes);

}  // namespace gcmcrypt::cmd
