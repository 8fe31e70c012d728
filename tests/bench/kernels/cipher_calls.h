// GCM, or CBC encryption of several streams, through lib/cipher, on the kernel of this name.
#pragma once

#include <string_view>

#include "work.h"

namespace gcmcrypt::bench {
workload::Run cipher_calls(const workload::Work& work, std::string_view kernel);
}

// The same source, built against release 1.1.0 with its namespace renamed.
namespace gcmcrypt_previous::bench {
workload::Run cipher_calls(const workload::Work& work,
                           std::string_view kernel);  // NOLINT(*-redundant-declaration)
}
