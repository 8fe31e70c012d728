#include "keys/kinds/plugin.h"

#include <algorithm>

#include "keys/ascii.h"
#include "keys/bech32.h"

namespace gcmcrypt::keys {
namespace {

// "age-plugin-" and the name make a file's name.
constexpr size_t kLongestName = 244;

bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._+-") == std::string_view::npos;
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(as_bytes(text), lower.begin(), lower_case);
  return lower;
}

// What stands between the start and Bech32's separator, which is the last "1". Empty if nothing does.
std::string name_in(std::string_view word) {
  const bool is_identity = starts_in_any_case(word, kPluginIdentityStart);
  word.remove_prefix((is_identity ? kPluginIdentityStart : kPluginRecipientStart).size());
  const size_t separator = word.rfind('1');
  if (separator == std::string_view::npos) return {};
  const std::string_view name = word.substr(0, separator);
  if (!is_identity) return in_lower_case(name);
  return name.ends_with('-') ? in_lower_case(name.substr(0, name.size() - 1)) : std::string();
}

Bytes bare_name(ByteView identity) {
  const std::string text = std::string(kPluginRecipientStart) + name_in(as_text(identity));
  return {text.begin(), text.end()};
}

}  // namespace

constexpr KeyKind kPluginKey{.name = "plugin", .spellings = {}, .public_half = bare_name};

bool looks_like_plugin_key(std::string_view word) {
  return starts_in_any_case(word, kPluginIdentityStart) ||
         (starts_in_any_case(word, kPluginRecipientStart) && word.rfind('1') >= kPluginRecipientStart.size());
}

std::optional<AnyKey> decode_plugin_key(std::string_view word) {
  if (!looks_like_plugin_key(word) || !is_valid_name(name_in(word)) || !bech32_decode(word, word.rfind('1')))
    return std::nullopt;
  const bool is_identity = starts_in_any_case(word, kPluginIdentityStart);
  SecretBytes text(word.size());
  std::ranges::transform(as_bytes(word), text.begin(), is_identity ? upper_case : lower_case);
  return AnyKey(kPluginKey, is_identity ? Secrecy::kSecret : Secrecy::kPublic, text);
}

std::string plugin_name(const AnyKey& plugin_key) {
  const std::string_view text = as_text(plugin_key.bytes());
  return is_bare_plugin_name(plugin_key) ? std::string(text.substr(kPluginRecipientStart.size()))
                                         : name_in(text);
}

std::optional<AnyKey> parse_bare_plugin_name(std::string_view text) {
  if (!text.starts_with(kPluginRecipientStart) || !is_valid_name(text.substr(kPluginRecipientStart.size())) ||
      decode_plugin_key(text)) {
    return std::nullopt;
  }
  return AnyKey(kPluginKey, Secrecy::kPublic, as_bytes(text));
}

bool is_bare_plugin_name(const AnyKey& key) {
  return key.is(kPluginKey) && key.is_public() && !decode_plugin_key(as_text(key.bytes()));
}

}  // namespace gcmcrypt::keys
