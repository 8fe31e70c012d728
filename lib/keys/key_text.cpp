#include "keys/key_text.h"

#include <sodium.h>
#include <strings.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "keys/ascii.h"
#include "keys/bech32.h"

namespace gcmcrypt::keys {
namespace {

enum class Kind { kPublic, kSecret, kShared };

struct Prefix {
  std::string_view text;
  Kind kind;
};

constexpr Prefix kPublic{"gcm", Kind::kPublic};
constexpr Prefix kSecret{"GCM-SECRET-KEY-", Kind::kSecret};
constexpr Prefix kShared{"GCM-SHARED-KEY-", Kind::kShared};
constexpr Prefix kPrefixes[] = {
    kPublic, kSecret, kShared, {"age", Kind::kPublic}, {"AGE-SECRET-KEY-", Kind::kSecret}};

const Prefix* prefix_of(std::string_view text) {
  for (const Prefix& prefix : kPrefixes) {
    const size_t size = prefix.text.size();
    if (text.size() > size && text[size] == '1' && strncasecmp(text.data(), prefix.text.data(), size) == 0) {
      return &prefix;
    }
  }
  return nullptr;
}

Error not_a_key(std::string_view text, const std::string& where) {
  if (text.starts_with("ssh-") || text.starts_with("-----BEGIN")) {
    return {Failure::kUsage, where + ": this is an SSH, PGP or PEM key, which gcmcrypt cannot use",
            "make a key with `gcmcrypt keygen`"};
  }
  return {Failure::kUsage, where + ": not a key",
          "keys start with gcm1, GCM-SECRET-KEY-1 or GCM-SHARED-KEY-1; `gcmcrypt keygen` makes one"};
}

}  // namespace

std::string to_text(const PublicKey& key) {
  return std::string(as_text(bech32_encode(kPublic.text, key.bytes)));
}
SecretBytes to_text(const SecretKey& key) { return bech32_encode(kSecret.text, key.bytes()); }
SecretBytes to_text(const SharedKey& key) { return bech32_encode(kShared.text, key.bytes); }

bool has_key_prefix(std::string_view text) { return prefix_of(text) != nullptr; }

AnyKey parse_key(std::string_view text, const std::string& where) {
  const Prefix* prefix = prefix_of(text);
  if (prefix == nullptr) throw not_a_key(text, where);
  const auto bytes = bech32_decode(text, prefix->text.size());
  if (!bytes) {
    throw Error(Failure::kUsage,
                where + ": the key is mistyped or cut short (its length or checksum is wrong)",
                "copy it again, whole and in one case");
  }
  if (prefix->kind == Kind::kSecret) return SecretKey(*bytes);
  if (prefix->kind == Kind::kShared) return SharedKey{*bytes};
  // X25519 ignores the top bit but the key derivation does not, so nobody could open the file.
  if (bytes->back() >= 0x80) throw Error(Failure::kUsage, where + ": not a valid X25519 public key");
  return PublicKey{*bytes};
}

PublicKey parse_public_key(std::string_view text, const std::string& where) {
  const AnyKey key = parse_key(trim(text), where);
  if (const auto* public_key = std::get_if<PublicKey>(&key)) return *public_key;
  if (std::holds_alternative<SharedKey>(key)) {
    throw Error(Failure::kUsage, where + ": this is a shared secret key, where a public key is needed",
                "a shared key has no public half: give its file as a key");
  }
  throw Error(Failure::kUsage, where + ": this is a secret key, where a public key is needed",
              "`gcmcrypt pubkey FILE` prints its public half");
}

std::optional<SharedKey> parse_foreign_key(ByteView content) {
  if (content.size() == kKeySize) {
    if (is_plain_text(as_text(content))) return std::nullopt;
    return SharedKey{Secret<kKeySize>(content.first<kKeySize>())};
  }
  const auto decoded = decode_text(content);
  if (!decoded) return std::nullopt;
  // xxd -p and its like wrap their lines.
  SecretBytes digits;
  std::ranges::copy_if(as_bytes(trim(as_text(*decoded))), std::back_inserter(digits),
                       [](uint8_t character) { return character != '\r' && character != '\n'; });
  const std::string_view text = as_text(digits);

  if (const auto bytes = from_hex(text); bytes && bytes->size() == kKeySize) {
    return SharedKey{Secret<kKeySize>(ByteView(*bytes).first<kKeySize>())};
  }
  // libsodium 1.0.18 reads any byte above 127 as the alphabet's last character.
  if (text.size() != 44 || !is_ascii(digits)) return std::nullopt;
  for (const int variant : {sodium_base64_VARIANT_ORIGINAL, sodium_base64_VARIANT_URLSAFE}) {
    SharedKey key;
    size_t size = 0;
    if (sodium_base642bin(key.bytes.data(), kKeySize, text.data(), text.size(), nullptr, &size, nullptr,
                          variant) == 0 &&
        size == kKeySize) {
      return key;
    }
  }
  return std::nullopt;
}

}  // namespace gcmcrypt::keys
