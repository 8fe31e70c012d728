#include "cmd/commands/cbc_options.h"

#include <strings.h>

#include <climits>

#include "base/text.h"
#include "cmd/console.h"
#include "cmd/numbers.h"

namespace gcmcrypt::cmd {
namespace {

constexpr size_t kUsualSaltSize = 8;
constexpr size_t kLongestSalt = 16;
constexpr size_t kLongestPassLine = 1023;

// The value's place among `names`. The first is the default.
size_t choose(const std::optional<std::string>& value, const char* option,
              std::initializer_list<const char*> names) {
  if (!value) return 0;
  for (size_t index = 0; index < names.size(); ++index) {
    if (strcasecmp(value->c_str(), names.begin()[index]) == 0) return index;
  }
  const std::string all = joined(names, ", ", std::identity());
  throw Error(Failure::kUsage, std::string(option) + " must be one of " + all + ", not " + printable(*value));
}

// The passphrase exactly as `-pass file:` reads it, quirks included, so that both programs derive one key.
SecretBytes line_as_openssl_reads_it(ByteView content, const std::string& where) {
  const auto end = std::ranges::find_if(content, [](uint8_t byte) { return byte == '\n' || byte == 0; });
  const ByteView whole(content.begin(), end);
  const ByteView line = whole.first(std::min(whole.size(), kLongestPassLine));
  const bool ends_in_nul = end != content.end() && *end == 0;
  if (content.empty()) throw Error(Failure::kUsage, where + ": it is empty, so it holds no passphrase");
  if (line.empty() && ends_in_nul) {
    throw Error(Failure::kUsage,
                where + ": it starts with a NUL byte, so openssl reads no passphrase from it",
                "save it as UTF-8");
  }

  const auto note = [&](const std::string& what) { warn(where + ": as in openssl, " + what); };
  if (is_utf16(content)) {
    note("UTF-16 is not decoded, so the passphrase is only " + counted(line.size(), "byte") +
         "; save it as UTF-8");
  } else if (line.size() < whole.size()) {
    note("the passphrase is cut to 1023 bytes");
  } else if (ends_in_nul) {
    note("the passphrase ends at a NUL byte, after " + counted(line.size(), "byte"));
  } else if (end != content.end() && end + 1 != content.end() && !is_plain_text(as_text(content))) {
    note("the passphrase ends at the first LF of this binary file, after " + counted(line.size(), "byte"));
  }
  if (as_text(content).starts_with(kByteOrderMark))
    note("the byte order mark (BOM) is part of the passphrase");
  if (as_text(line).ends_with('\r'))
    note("the carriage return (CR) that ends the line is part of the passphrase");
  return {line.begin(), line.end()};
}

SecretBytes hex_digits(std::string_view text, const std::string& where) {
  SecretBytes digits;
  text = trim(text);
  if (text.starts_with("0x")) text.remove_prefix(2);
  // `xxd -p` wraps a key, and `od` spaces it. Every digit takes the same path.
  for (const uint8_t character : as_bytes(text)) {
    if (character > ' ' || std::isspace(character) == 0) digits.push_back(character);
  }
  SecretBytes even = digits;
  if (even.size() % 2 != 0) even.push_back('0');
  if (!from_hex(as_text(even))) {
    throw Error(Failure::kUsage, where + ": it is not hex", "give the digits 0-9 and a-f, and nothing else");
  }
  if (digits.empty()) throw Error(Failure::kUsage, where + ": it is empty");
  return digits;
}

// OpenSSL pads or cuts hex of the wrong length, which hides a mistake and weakens a key.
SecretBytes parse_hex_of_size(std::string_view text, size_t size, const std::string& where,
                              const std::string& what, bool is_key = false) {
  const SecretBytes digits = hex_digits(text, where);
  const size_t count = digits.size();
  const size_t needed = 2 * size;
  if (count == needed) return parse_hex(as_text(digits), where);

  std::string hint = "openssl would have used ";
  if (is_key) {
    hint += count < needed ? "it with " + counted(needed - count, "zero") + " added at the end"
                           : "its first " + std::to_string(needed) + " digits";
  } else {
    hint += (std::string(as_text(digits)) + std::string(needed, '0')).substr(0, needed);
  }
  hint += ": give that, if it is what you mean";
  if (is_key && (count == 32 || count == 48 || count == 64))
    hint = "this key fits --bits " + std::to_string(4 * count) + "; otherwise " + hint;
  throw Error(Failure::kUsage,
              where + ": it has " + counted(count, "hex digit") + ", and " + what + " needs " +
                  std::to_string(needed),
              hint);
}

}  // namespace

SecretBytes parse_hex(std::string_view text, const std::string& where) {
  if (auto bytes = from_hex(as_text(hex_digits(text, where)))) return std::move(*bytes);
  throw Error(Failure::kUsage, where + ": it has an odd number of hex digits", "each byte takes two");
}

CbcKeyOptions::CbcKeyOptions(CommandLine& command, Use use) : command_(command), use_(use) {
  command.group("Passphrase");
  add_passphrase_options(command, passphrase_);
  command.option("--kdf", "NAME", kdf_, "pbkdf2, or legacy for openssl without -pbkdf2 (pbkdf2)");
  command.option("--md", "NAME", digest_, "sha256, sha384, sha512, sha1 or md5 (sha256)");
  command.option("--iter", "N", iterations_, "iterations of PBKDF2 (10000)");
  command.option("--salt-length", "N", salt_size_,
                 use == Use::kEncrypt ? "bytes of salt, 8 to 16, as openssl's -saltlen (8)"
                                      : "bytes of salt, as openssl's -saltlen; 0 for -nosalt (8)");
  command.option("--salt", "HEX", salt_,
                 use == Use::kEncrypt ? "as OpenSSL 3's -S, with no header; never use one twice"
                                      : "as OpenSSL 3's -S, for a file with no header");
  command.group("Raw key (in place of a passphrase)");
  command.option("--raw-key-file", "FILE", raw_key_file_, "the key in hex, as for openssl's -K");
  command.option("--iv", "HEX", iv_,
                 use == Use::kEncrypt ? "the IV, 32 hex digits; never use one twice with a key"
                                      : "the IV, 32 hex digits");
  command.group("Cipher");
  command.option("--bits", "N", bits_, "the AES key size: 128, 192 or 256 (256)");
}

format::OpensslKeying CbcKeyOptions::keying() {
  const size_t key_size = 32 - 8 * choose(bits_, "--bits", {"256", "192", "128"});
  return raw_key_file_ || iv_ ? raw_keying(key_size) : passphrase_keying(key_size);
}

format::OpensslKeying CbcKeyOptions::raw_keying(size_t key_size) {
  if (passphrase_.given()) throw command_.usage_error("give either a passphrase, or --raw-key-file and --iv");
  if (!raw_key_file_ || !iv_) throw command_.usage_error("--raw-key-file and --iv need each other");
  if (kdf_ || digest_ || iterations_ || salt_size_ || salt_) {
    throw command_.usage_error(
        "--kdf, --md, --iter, --salt and --salt-length are for a passphrase, not a raw key");
  }
  const SecretBytes iv = parse_hex_of_size(*iv_, cipher::kBlockSize, "--iv", "an IV");
  const keys::KeyFile file = sources_.read(*raw_key_file_);
  const auto text = decode_text(file.content);
  const SecretBytes key = parse_hex_of_size(as_text(text ? *text : file.content), key_size, file.name,
                                            "a key of " + std::to_string(8 * key_size) + " bits", true);
  warn_if_exposed(file);
  return {key, iv};
}

format::OpensslKeying CbcKeyOptions::passphrase_keying(size_t key_size) {
  if (!passphrase_.given() && use_ == Use::kEncrypt) {
    throw command_.usage_error("no key given: use a passphrase option, or --raw-key-file and --iv");
  }
  const bool is_legacy = choose(kdf_, "--kdf", {"pbkdf2", "legacy"}) == 1;
  constexpr keys::Digest kDigests[] = {keys::Digest::kSha256, keys::Digest::kSha384, keys::Digest::kSha512,
                                       keys::Digest::kSha1, keys::Digest::kMd5};
  const keys::Digest digest =
      kDigests[choose(digest_, "--md", {"sha256", "sha384", "sha512", "sha1", "md5"})];
  const auto iterations =
      static_cast<uint32_t>(parse_count(iterations_.value_or("10000"), "--iter", 1, INT_MAX));
  // With less salt, two files would soon share a key and an IV.
  const size_t least_salt = use_ == Use::kEncrypt ? kUsualSaltSize : 0;
  const size_t salt_size =
      salt_size_ ? parse_count(*salt_size_, "--salt-length", least_salt, kLongestSalt) : kUsualSaltSize;
  if (is_legacy && iterations_)
    throw command_.usage_error("--iter does not go with --kdf legacy, which has one round");
  if (is_legacy && salt_size != kUsualSaltSize && salt_size != 0) {
    throw command_.usage_error("the salt of --kdf legacy has 8 bytes");
  }

  const SecretBytes salt =
      salt_ ? parse_hex_of_size(*salt_, salt_size, "--salt", "a salt of " + counted(salt_size, "byte"))
            : SecretBytes();

  const SecretBytes passphrase = read_passphrase();
  const keys::Kdf kdf =
      is_legacy ? keys::bytes_to_key(digest, passphrase) : keys::pbkdf2(digest, passphrase, iterations);
  if (!salt_) return {kdf, key_size, salt_size};
  return {[kdf, salt](ByteView, MutableBytes out) { kdf(salt, out); }, key_size, 0};
}

SecretBytes CbcKeyOptions::read_passphrase() {
  const auto raw = PassphraseSource(command_, passphrase_, sources_)
                       .read_raw(use_ == Use::kEncrypt ? Ask::kTwice : Ask::kOnce);
  SecretBytes passphrase = raw.from_file ? line_as_openssl_reads_it(raw.bytes, raw.where) : raw.bytes;
  // OpenSSL accepts these, so such files exist and must open. New ones would be as good as unencrypted.
  if (use_ == Use::kDecrypt) return passphrase;
  if (trim(as_text(passphrase)).empty())
    throw Error(Failure::kUsage, raw.where + ": the passphrase is empty");
  if (raw.from_file && is_utf16(raw.bytes)) {
    throw Error(Failure::kUsage,
                raw.where + ": it is UTF-16, of which openssl uses too little to protect a file",
                "save it as UTF-8");
  }
  return passphrase;
}

}  // namespace gcmcrypt::cmd
