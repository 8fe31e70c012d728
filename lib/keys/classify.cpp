// What a key file is, and which secrets any file holds.
#include <sodium.h>

#include "base/markers.h"
#include "base/masks.h"
#include "keys/ascii.h"
#include "keys/key_file.h"
#include "keys/kinds/ssh.h"
#include "keys/words.h"

namespace gcmcrypt::keys {
namespace {

std::optional<SharedKey> raw_key(ByteView content) {
  if (content.size() != kKeySize || is_plain_text(as_text(content))) return std::nullopt;
  return SharedKey{Secret<kKeySize>(content.first<kKeySize>())};
}

std::optional<SharedKey> key_in_digits(std::string_view lines) {
  constexpr size_t kLongest = 1 * kKiB;
  if (trim(lines).size() > kLongest) return std::nullopt;
  // xxd -p and its like wrap their lines.
  SecretBytes digits;
  std::ranges::copy_if(as_bytes(trim(lines)), std::back_inserter(digits),
                       [](uint8_t character) { return character != '\r' && character != '\n'; });
  // Trying each alphabet of base64 in turn would show where the first one failed.
  for (uint8_t& digit : digits) {
    digit ^= static_cast<uint8_t>((mask_if_between(digit, '-', '-') & ('-' ^ '+')) |
                                  (mask_if_between(digit, '_', '_') & ('_' ^ '/')));
  }
  const auto bytes = digits.size() == 2 * kKeySize ? from_hex(as_text(digits)) : from_base64(as_text(digits));
  if (!bytes || bytes->size() != kKeySize) return std::nullopt;
  return SharedKey{Secret<kKeySize>(ByteView(*bytes).first<kKeySize>())};
}

bool has_only_comments(std::string_view text) {
  while (!text.empty()) {
    if (!without_comment(take_line(text)).empty()) return false;
  }
  return true;
}

std::optional<SshPrivateKey> sole_ssh_key(std::string_view text) {
  const size_t begin = text.find(kSshBegin);
  if (begin == std::string_view::npos || !has_only_comments(text.substr(0, begin))) return std::nullopt;
  text.remove_prefix(begin + kSshBegin.size());
  auto key = SshPrivateKey::take(text);
  return has_only_comments(text) ? key : std::nullopt;
}

std::vector<AnyKey> secrets_in(std::string_view text) {
  std::vector<AnyKey> found = find_keys(text);
  for (std::string_view rest = may_be_typed(text) ? text : ""; !rest.empty(); take_line(rest)) {
    rest = trim(rest);
    if (!starts_in_any_case(rest, "g") && !starts_in_any_case(rest, "a")) continue;
    for (AnyKey& key : find_keys(as_text(take_key_text(rest).value_or(SecretBytes())))) {
      if (std::ranges::count(found, key) == 0) found.push_back(std::move(key));
    }
  }
  std::erase_if(found, [](const AnyKey& key) { return key.is_public(); });
  for (size_t begin = 0; (begin = text.find(kSshBegin)) != std::string_view::npos;) {
    text.remove_prefix(begin + kSshBegin.size());
    const auto key = SshPrivateKey::take(text);
    if (key && key->public_key) found.emplace_back(*key->public_key);
  }
  return found;
}

}  // namespace

ClassifiedText classify(ByteView content) {
  if (as_text(content).starts_with(kMagicName)) return {KeyFileForm::kLocked, {}};
  if (raw_key(content)) return {KeyFileForm::kForeign, {}};
  auto decoded = decode_text(content);
  if (!decoded) return {KeyFileForm::kLines, {}};

  const std::string_view text = as_text(*decoded);
  if (auto ssh = sole_ssh_key(text); ssh && ssh->is_locked())
    return {KeyFileForm::kLockedSsh, std::move(ssh->text)};
  const KeyFileForm form = text.find(kArmorBegin) != std::string_view::npos ? KeyFileForm::kLocked
                           : key_in_digits(text)                            ? KeyFileForm::kForeign
                                                                            : KeyFileForm::kLines;
  return {form, std::move(*decoded)};
}

std::optional<SharedKey> parse_foreign_key(ByteView content) {
  if (content.size() == kKeySize) return raw_key(content);
  return key_in_digits(as_text(classify(content).text));
}

std::vector<AnyKey> find_secrets(ByteView content) {
  return secrets_in(as_text(TextDecoder(content).update(content)));
}

}  // namespace gcmcrypt::keys
