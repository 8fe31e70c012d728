// What marks a gcmcrypt file, for the layers that must recognise one.
#pragma once

#include <string_view>

namespace gcmcrypt {

inline constexpr std::string_view kMagic = "\x89GCM\r\n\x1a\n";
// The part of the magic that a change of line endings leaves alone.
inline constexpr std::string_view kMagicName = kMagic.substr(0, 4);
inline constexpr std::string_view kArmorBegin = "-----BEGIN GCMCRYPT FILE-----";
inline constexpr std::string_view kArmorEnd = "-----END GCMCRYPT FILE-----";

}  // namespace gcmcrypt
