// Bech32 (BIP 173) over 32 bytes. No branch or address depends on them.
#pragma once

#include "keys/key.h"

namespace gcmcrypt::keys {

// The text has the case of `prefix`, which excludes the separator "1".
SecretBytes bech32_encode(std::string_view prefix, std::span<const uint8_t, kKeySize> bytes);

// `text` starts with `prefix_size` characters and the separator. Gives nothing for a wrong length,
// character or checksum, or for mixed case.
std::optional<Secret<kKeySize>> bech32_decode(std::string_view text, size_t prefix_size);

}  // namespace gcmcrypt::keys
