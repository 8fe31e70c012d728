// ASCII in secret text. No branch here depends on a character.
#pragma once

#include <sodium.h>

#include <optional>

#include "base/masks.h"
#include "base/secret.h"

namespace gcmcrypt::keys {

inline constexpr uint32_t kCaseBit = 0x20;

inline uint8_t lower_case(uint8_t character) {
  return static_cast<uint8_t>(character | (mask_if_between(character, 'A', 'Z') & kCaseBit));
}

inline uint8_t upper_case(uint8_t character) {
  return static_cast<uint8_t>(character ^ (mask_if_between(character, 'a', 'z') & kCaseBit));
}

inline bool is_ascii(ByteView text) {
  uint8_t all_bits = 0;
  for (const uint8_t byte : text) all_bits |= byte;
  return all_bits < 0x80;
}

// `variant` is one of libsodium's. Gives nothing unless all of `text` is canonical base64.
inline std::optional<SecretBytes> from_base64(std::string_view text,
                                              int variant = sodium_base64_VARIANT_ORIGINAL) {
  // libsodium 1.0.18 reads any byte above 127 as the alphabet's last character.
  if (!is_ascii(as_bytes(text))) return std::nullopt;
  SecretBytes bytes(text.size());
  size_t size = 0;
  if (!text.empty() && sodium_base642bin(bytes.data(), bytes.size(), text.data(), text.size(), nullptr, &size,
                                         nullptr, variant) != 0)
    return std::nullopt;
  bytes.resize(size);
  return bytes;
}

inline bool is_alphanumeric(char character) {
  const uint8_t lower = lower_case(static_cast<uint8_t>(character));
  return (mask_if_between(lower, 'a', 'z') | mask_if_between(lower, '0', '9')) != 0;
}

inline bool starts_in_any_case(std::string_view text, std::string_view start) {
  if (text.size() < start.size()) return false;
  unsigned difference = 0;
  for (size_t i = 0; i < start.size(); ++i)
    difference |= lower_case(as_bytes(text)[i]) ^ lower_case(as_bytes(start)[i]);
  return difference == 0;
}

}  // namespace gcmcrypt::keys
