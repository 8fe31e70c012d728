// One key as text. Errors are Failure::kUsage, start with `where`, and never repeat the text.
#pragma once

#include <string>
#include <variant>

#include "keys/key.h"

namespace gcmcrypt::keys {

using AnyKey = std::variant<PublicKey, SecretKey, SharedKey>;

std::string to_text(const PublicKey& key);
SecretBytes to_text(const SecretKey& key);
SecretBytes to_text(const SharedKey& key);

// Whether `text` starts as a key of some kind does.
bool has_key_prefix(std::string_view text);

AnyKey parse_key(std::string_view text, const std::string& where);
// Allows blanks around the key, and names the mix-up if it is a secret.
PublicKey parse_public_key(std::string_view text, const std::string& where);

// Another tool's key: 64 hex digits, 44 base64 characters, or exactly 32 bytes that are not text.
std::optional<SharedKey> parse_foreign_key(ByteView content);

}  // namespace gcmcrypt::keys
