// One function for each fuzzer. It takes any bytes, and throws only if the product broke a promise.
#pragma once

#include "base/bytes.h"

namespace gcmcrypt::fuzz {

using Check = void(ByteView input);

Check check_api, check_armor, check_cbc, check_config, check_datagrams, check_file, check_handover,
    check_handshake, check_kernels, check_keys, check_outbound, check_proxy, check_records, check_requests,
    check_resume, check_reuse, check_socks, check_state, check_stanzas, check_values;

}  // namespace gcmcrypt::fuzz
