#include "keys/key_text.h"

#include "keys/ascii.h"
#include "keys/bech32.h"
#include "keys/kinds/plugin.h"
#include "keys/kinds/ssh.h"
#include "keys/words.h"

namespace gcmcrypt::keys {
namespace {

// Where one prefix starts another, the longer comes first.
constexpr const KeyKind* kKinds[] = {
    &kXWingKey,
    &kX25519Key,
    &kSharedKey,
};

struct Match {
  size_t text_size() const { return spelling.prefix.size() + 1 + bech32_size(spelling.size); }

  std::optional<AnyKey> decode(std::string_view word) const {
    const auto bytes =
        word.size() == text_size() ? bech32_decode(word, spelling.prefix.size()) : std::nullopt;
    return bytes ? std::optional(AnyKey(kind, spelling.secrecy, *bytes)) : std::nullopt;
  }

  const KeyKind& kind;
  const Spelling& spelling;
};

template <class Predicate>
std::optional<Match> find_spelling(Predicate fits) {
  for (const KeyKind* kind : kKinds) {
    for (const Spelling& spelling : kind->spellings) {
      if (fits(spelling)) return Match{*kind, spelling};
    }
  }
  return std::nullopt;
}

std::optional<Match> spelling_of(std::string_view word) {
  return find_spelling([&](const Spelling& spelling) {
    return starts_in_any_case(word, spelling.prefix) && word.substr(spelling.prefix.size()).starts_with('1');
  });
}

Error not_a_key(std::string_view text, const std::string& where) {
  constexpr std::pair<std::string_view, std::string_view> kOldSshKeys[] = {
      {"-----BEGIN RSA ", "ssh-rsa"}, {"-----BEGIN EC ", "ecdsa"}, {"-----BEGIN DSA ", "ssh-dss"}};
  for (const auto& [start, type] : kOldSshKeys) {
    if (text.starts_with(start)) return unsupported_ssh_type(type, where);
  }
  struct Convertible {
    std::string_view start;
    const char* cause;
    const char* remedy;
  };
  constexpr const char* kNotOpenSsh = "this SSH key is not in OpenSSH's format";
  constexpr const char* kAge = "this is locked by age";
  constexpr const char* kFromAge = "convert it with `gcmcrypt encrypt -p -o NEW --exec -- age -d FILE`";
  constexpr const char* kPkcs8 = "this is a PKCS#8 key";
  constexpr const char* kFromPkcs8 =
      "if it is an Ed25519 key, convert a copy with `ssh-keygen -p -f COPY`, from OpenSSH 9.6 or later";
  constexpr Convertible kConvertible[] = {
      {"---- BEGIN SSH2", kNotOpenSsh, "convert it with `ssh-keygen -i -f FILE`"},
      {"PuTTY-User-Key-File", kNotOpenSsh, "convert it with `puttygen FILE -O private-openssh -o NEW`"},
      {"age-encryption.org/", kAge, kFromAge},
      {"-----BEGIN AGE ENCRYPTED FILE", kAge, kFromAge},
      {"-----BEGIN PRIVATE KEY", kPkcs8, kFromPkcs8},
      {"-----BEGIN ENCRYPTED PRIVATE KEY", kPkcs8, kFromPkcs8}};
  for (const auto& [start, cause, remedy] : kConvertible) {
    if (text.starts_with(start))
      return {Failure::kUsage, where + ": " + cause + ", so gcmcrypt cannot use it", remedy};
  }
  if (text.starts_with("-----BEGIN")) {
    return {Failure::kUsage, where + ": this is an SSH, PGP or PEM key, which gcmcrypt cannot use",
            Reason::kUnsupportedKey};
  }
  if (starts_in_any_case(text, "from=") || starts_in_any_case(text, "expiry-time=")) {
    return {Failure::kUsage, where + ": from= and expiry-time= can stand only before an SSH key",
            "use a key from `ssh-keygen -t ed25519`, or leave the option out"};
  }
  return {Failure::kUsage, where + ": not a key", Reason::kNotAKey};
}

// The plugin's key that `text` starts with. `text` is moved past what was examined.
std::optional<AnyKey> take_plugin_key(std::string_view& text) {
  const auto end = std::ranges::find_if_not(
      text, [](char c) { return is_alphanumeric(c) || c == '-' || c == '.' || c == '_' || c == '+'; });
  std::string_view word(text.begin(), end);
  text.remove_prefix(word.size());
  while (!is_alphanumeric(word.back())) word.remove_suffix(1);
  return decode_plugin_key(word);
}

void find_plugin_keys(std::string_view text, std::vector<AnyKey>& found) {
  for (const std::string_view start : {"age1", "AGE-PLUGIN-", "age-plugin-"}) {
    std::string_view rest = text;
    for (size_t at = 0; (at = rest.find(start)) != std::string_view::npos;) {
      rest.remove_prefix(at);
      if (auto key = take_plugin_key(rest)) found.push_back(std::move(*key));
    }
  }
}

}  // namespace

std::string to_text(const PublicKey& key) { return public_text(key); }

SecretBytes to_text(const AnyKey& key) {
  const auto spellings = key.kind().spellings;
  const auto spelling = std::ranges::find(spellings, key.secrecy(), &Spelling::secrecy);
  if (spelling == spellings.end()) return {key.bytes().begin(), key.bytes().end()};
  return bech32_encode(spelling->prefix, key.bytes());
}

std::string public_text(const AnyKey& key) {
  if (key.secrecy() == Secrecy::kShared) return "a shared key";
  return std::string(as_text(to_text(key.public_half())));
}

bool has_key_prefix(std::string_view text) { return spelling_of(text) || looks_like_plugin_key(text); }

AnyKey parse_key(std::string_view text, const std::string& where) {
  if (!has_key_prefix(text)) throw not_a_key(text, where);
  const auto match = spelling_of(text);
  // A plugin's recipient starts as age's X25519 keys do.
  const bool is_plugins = !match || (&match->kind == &kX25519Key && looks_like_plugin_key(text));
  const auto key = is_plugins ? decode_plugin_key(text) : match->decode(text);
  if (!key) {
    const bool is_whole = match && text.size() == match->text_size();
    if (const auto at =
            is_whole ? bech32_locate_mistake(text, match->spelling.prefix.size()) : std::nullopt) {
      throw Error(Failure::kUsage,
                  where + ": the key is mistyped at its character " + std::to_string(*at + 1),
                  "count from the start of its prefix, and leave out blanks; after the prefix, a key has no "
                  "1, B, I or O");
    }
    throw Error(Failure::kUsage,
                where + ": the key is mistyped or cut short (its length or checksum is wrong)",
                "copy it again, whole and in one case");
  }
  const KeyKind& kind = key->kind();
  if (key->is_public() && kind.is_valid_public != nullptr && !kind.is_valid_public(key->bytes()))
    throw Error(Failure::kUsage, where + ": not a valid " + std::string(kind.name) + " public key");
  return *key;
}

std::optional<SecretBytes> take_key_text(std::string_view& text) {
  constexpr size_t kLongestPrefix = 32;
  constexpr size_t kLongest = 2 * kKiB;
  SecretBytes joined;
  for (std::string_view rest = text; !rest.empty() && joined.size() < kLongest;) {
    const std::string_view word = take_word(rest);
    append(joined, as_bytes(word));
    const auto match = spelling_of(as_text(joined));
    if ((match && joined.size() == match->text_size()) || decode_plugin_key(as_text(joined))) {
      text.remove_prefix(static_cast<size_t>(word.data() + word.size() - text.data()));
      return joined;
    }
    if (joined.size() > kLongestPrefix && !has_key_prefix(as_text(joined))) break;
  }
  return std::nullopt;
}

std::vector<AnyKey> find_keys(std::string_view text) {
  std::vector<AnyKey> found;
  for (size_t separator = 0; (separator = text.find('1', separator + 1)) != std::string_view::npos;) {
    const uint8_t last = lower_case(as_bytes(text)[separator - 1]);
    const auto match = find_spelling([&](const Spelling& spelling) {
      const std::string_view prefix = spelling.prefix;
      return lower_case(as_bytes(prefix).back()) == last && prefix.size() <= separator &&
             starts_in_any_case(text.substr(separator - prefix.size()), prefix);
    });
    if (!match) continue;
    const size_t prefix_size = match->spelling.prefix.size();
    const std::string_view word = text.substr(separator - prefix_size, match->text_size());
    if (word.find('1', prefix_size + 1) != std::string_view::npos) continue;  // which keeps this linear
    if (auto key = match->decode(word)) found.push_back(std::move(*key));
  }
  find_plugin_keys(text, found);
  return found;
}

void require_public(const AnyKey& key, const std::string& where) {
  if (key.secrecy() == Secrecy::kShared) {
    throw Error(Failure::kUsage, where + ": this is a shared secret key, where a public key is needed",
                "a shared key has no public half: give its file as a key");
  }
  if (key.is_public()) return;
  const std::string message = where + ": this is a secret key, where a public key is needed";
  if (key.is(kPluginKey)) throw Error(Failure::kUsage, message, "give a plugin's identity file as a key");
  throw Error(Failure::kUsage, message, Reason::kSecretForPublic);
}

AnyKey parse_recipient(std::string_view text, const std::string& where) {
  text = trim(text);
  if (const auto line = has_key_prefix(text) ? std::nullopt : SshLine::split(text)) {
    if (holds_ssh_key(line->rest) || !find_keys(line->rest).empty())
      throw Error(Failure::kUsage, where + ": a second key follows the first", "give each key by itself");
    return line->key(where);
  }
  std::string_view rest = text;
  const auto joined = take_key_text(rest);
  AnyKey key = parse_key(joined && rest.empty() ? as_text(*joined) : text, where);
  require_public(key, where);
  return key;
}

AnyKey parse_listed_key(std::string_view text, const std::string& where) {
  const auto bare = trim(text).size() < kShortestKeyText ? parse_bare_plugin_name(trim(text)) : std::nullopt;
  return bare ? *bare : parse_recipient(text, where);
}

Error not_for_tunnels(const AnyKey& key, const std::string& where) {
  return {Failure::kUsage,
          where + ": this is a " + std::string(key.kind().name) + " key, which tunnels cannot use",
          "tunnels take X25519, ssh-ed25519 and shared keys"};
}

PublicKey parse_public_key(std::string_view text, const std::string& where) {
  const AnyKey key = parse_recipient(text, where);
  if (!key.is(kX25519Key)) throw not_for_tunnels(key, where);
  return kX25519Key.x25519_public(key.bytes());
}

NamedKey parse_peer(std::string_view text, const std::string& where) {
  text = trim(text);
  if (const auto line = has_key_prefix(text) ? std::nullopt : SshLine::split(text))
    return {parse_public_key(text, where), std::string(line->rest), std::string(line->options)};
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  return {parse_public_key(word, where), std::string(trim(text.substr(word.size())))};
}

}  // namespace gcmcrypt::keys
