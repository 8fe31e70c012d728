// An age plugin's recipients and identities, which only the plugin understands.
#pragma once

#include <string>

#include "keys/any_key.h"

namespace gcmcrypt::keys {

inline constexpr std::string_view kPluginRecipientStart = "age1";
inline constexpr std::string_view kPluginIdentityStart = "AGE-PLUGIN-";

// Whether `word` starts as "age1NAME1" or "AGE-PLUGIN-" does, in either case.
bool looks_like_plugin_key(std::string_view word);
// Empty if its name, checksum or case is wrong. The key's text is in the case that age writes.
std::optional<AnyKey> decode_plugin_key(std::string_view word);

// The NAME of age-plugin-NAME. It matches [a-z0-9._+-]+.
std::string plugin_name(const AnyKey& plugin_key);
// Whether it is one of age's own two helpers, which only encrypt, to the tokens of several other plugins.
inline bool is_tag_helper(std::string_view name) { return name == "tag" || name == "tagpq"; }

// "age1NAME" alone, which is how a file lists an identity that it was encrypted with. Nothing can be
// encrypted to it. Empty if `text` is not that.
std::optional<AnyKey> parse_bare_plugin_name(std::string_view text);
bool is_bare_plugin_name(const AnyKey& key);

}  // namespace gcmcrypt::keys
