// One key as text. Errors are Failure::kUsage, start with `where`, and never repeat the text.
#pragma once

#include <string>

#include "base/error.h"
#include "keys/any_key.h"

namespace gcmcrypt::keys {

// No key of any kind is shorter, but for a plugin's.
inline constexpr size_t kShortestKeyText = 62;

struct NamedKey {
  PublicKey key;
  std::string name;          // may be empty; not yet safe to print
  std::string options = {};  // of a line of authorized_keys
};

std::string to_text(const PublicKey& key);
SecretBytes to_text(const AnyKey& key);
// The text of key.public_half(), which is safe to print; or "a shared key".
std::string public_text(const AnyKey& key);

// Whether `text` starts as a key of some kind does.
bool has_key_prefix(std::string_view text);

// A key of any kind but SSH, with nothing around it.
AnyKey parse_key(std::string_view text, const std::string& where);

// The words at the start of `text`, joined, if they make up a key's length: one that was typed from paper has
// blanks and line breaks in it. Only then is `text` moved past them.
std::optional<SecretBytes> take_key_text(std::string_view& text);

// The valid keys that stand anywhere in `text`, even within a word. It knows no SSH keys.
std::vector<AnyKey> find_keys(std::string_view text);
// Names the mix-up unless `key` is public.
void require_public(const AnyKey& key, const std::string& where);

// A public key of any kind, or an SSH line. Allows blanks around it, and names the mix-up if it is a secret.
AnyKey parse_recipient(std::string_view text, const std::string& where);
// The same, or a plugin's "age1NAME" alone: whatever a file can list.
AnyKey parse_listed_key(std::string_view text, const std::string& where);

// For tunnels, which take only X25519 and SSH keys. The second allows a name after the key.
PublicKey parse_public_key(std::string_view text, const std::string& where);
NamedKey parse_peer(std::string_view text, const std::string& where);
Error not_for_tunnels(const AnyKey& key, const std::string& where);

}  // namespace gcmcrypt::keys
