// Bech32 (BIP 173) without its limit on length. No branch or address depends on the data.
#pragma once

#include <optional>

#include "base/secret.h"

namespace gcmcrypt::keys {

inline constexpr size_t kBech32CheckSize = 6;

// The characters that follow the separator, for `size` bytes.
constexpr size_t bech32_size(size_t size) { return (8 * size + 4) / 5 + kBech32CheckSize; }

// The text has the case of `prefix`, which excludes the separator "1".
SecretBytes bech32_encode(std::string_view prefix, ByteView bytes);

// `text` starts with `prefix_size` characters and the separator. Empty for a wrong length, character or
// checksum, or for mixed case.
std::optional<SecretBytes> bech32_decode(std::string_view text, size_t prefix_size);

// For a text that bech32_decode() refuses: the index of the one character that is wrong, if one explains it.
// Its time may depend on the mistake.
std::optional<size_t> bech32_locate_mistake(std::string_view text, size_t prefix_size);

}  // namespace gcmcrypt::keys
