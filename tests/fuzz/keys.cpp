// Key files, single keys, passphrases, and the decoding and showing of text. The input is the text.
#include "base/text.h"
#include "keys/key_file.h"
#include "keys/key_text.h"
#include "keys/passphrase.h"
#include "support.h"

namespace gcmcrypt::fuzz {
namespace {

constexpr size_t kKeyCharacters = 58;  // after the prefix

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
  return lowered;
}

std::string without(std::string_view text, std::string_view unwanted) {
  std::string kept(text);
  std::erase_if(kept, [&](char c) { return unwanted.find(c) != unwanted.npos; });
  return kept;
}

// A key is accepted only in the spelling that we would write. The checksum is left out, since it covers
// the prefix, which may be age's.
void require_spelled_in(std::string_view text, std::string_view key) {
  require(contains(lower(without(text, " \t\r\n\xc2\xa0\xe2\x80\x8b\xef\xbb\xbf")),
                   lower(key.substr(key.size() - kKeyCharacters, kKeyCharacters - 6))),
          "a key that is accepted stands in the text");
}

// What the file's keys come to, or nothing if it is refused.
struct Reading {
  std::optional<std::string> secret, shown;
  bool operator==(const Reading&) const = default;
};

Reading read_key_file(ByteView content, std::string_view text) {
  const keys::KeyFile file{"keys", {}, {content.begin(), content.end()}};
  const auto refused = [&](const std::function<void()>& parse) {
    const auto error = failure_of({Failure::kUsage}, parse);
    require(!error || std::string_view(error->what()).starts_with("keys: "), "an error names the file");
    return error.has_value();
  };
  const auto note = [&](std::optional<std::string>& list, std::string_view key) {
    if (!contains(text, "ssh-ed25519") && !contains(text, "OPENSSH")) require_spelled_in(text, key);
    list = list.value_or("").append(key);
  };

  Reading reading;
  if (keys::SecretKeys found; !refused([&] { found = keys::parse_secret_keys(file); })) {
    for (const auto& key : found.secret) note(reading.secret, as_text(keys::to_text(key)));
    for (const auto& key : found.shared) note(reading.secret, as_text(keys::to_text(key)));
    require(reading.secret.has_value(), "a secret key file that is accepted has a key");
  }
  if (std::vector<keys::NamedKey> found; !refused([&] { found = keys::parse_public_keys(file); })) {
    require(!reading.secret, "secret keys never pass for public ones");
    for (const keys::NamedKey& named : found) {
      note(reading.shown, keys::to_text(named.key));
      require_safe_to_show(printable(named.name));
    }
  }
  return reading;
}

void check_key_files(ByteView input, std::string_view text) {
  const Reading reading = read_key_file(input, text);
  const bool is_ascii = std::ranges::all_of(input, [](uint8_t byte) { return byte != 0 && byte < 0x80; });
  if (!is_ascii) return;
  std::string windows;
  for (const char c : text) windows += c == '\n' ? std::string_view("\r\n") : std::string_view(&c, 1);
  require(read_key_file(to_utf16(windows, input.size() % 2 != 0), text) == reading,
          "a key file means the same in UTF-16 and with CRLF");
}

// Keys of every kind, and the search that keeps a key file from being removed.
void check_every_kind(ByteView input) {
  const std::vector<keys::AnyKey> secrets = keys::find_secrets(input);
  keys::ParsedKeys parsed;
  const keys::KeyFile file{"keys", {}, {input.begin(), input.end()}};
  if (failure_of({Failure::kUsage}, [&] { parsed = keys::parse_keys(file, keys::Wanted::kAny); })) return;
  for (const std::string& warning : parsed.warnings) require_safe_to_show(warning);
  for (const std::string& warning : parsed.passed_over) require_safe_to_show(warning);
  for (const auto& [key, name] : parsed.entries) {
    require(keys::parse_key(as_text(keys::to_text(key)), "key") == key, "a key's text reads back");
    require_safe_to_show(keys::public_text(key));
    const auto is_it = [half = key.public_half()](const keys::AnyKey& found) {
      return found.public_half() == half;
    };
    require(key.is_public() || std::ranges::any_of(secrets, is_it),
            "a secret that can be used is also found");
  }
}

void check_foreign_key(ByteView input, std::string_view text) {
  const auto key = keys::parse_foreign_key(input);
  if (!key || same(key->bytes, input)) return;
  std::string digits = without(text, "\r\n");
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  require(contains(digits, to_base64(key->bytes)) || contains(lower(digits), to_hex(key->bytes)),
          "an imported key stands in the text");
}

void check_passphrase(ByteView input, std::string_view text) {
  SecretBytes line;
  if (failure_of({Failure::kUsage}, [&] { line = keys::first_line(input, "passphrase"); })) return;
  const std::string_view found = as_text(line);
  require(text.starts_with(found) && !contains(found, "\n"), "the passphrase is within the first line");
  const std::string_view rest = text.substr(found.size());
  require(rest.empty() || rest.starts_with("\n") || rest.starts_with("\r\n"), "it is all of that line");

  const auto error = failure_of({Failure::kUsage}, [&] { keys::Passphrase(line, "passphrase"); });
  require(!error == (!line.empty() && std::ranges::count(line, 0) == 0 && is_utf8(found)),
          "a passphrase is any UTF-8 without NUL");
}

void check_showing(std::string_view text) {
  const std::string shown = printable(text);
  require_safe_to_show(shown);
  require(printable(shown) == shown, "printable() changes nothing a second time");
}

}  // namespace

void check_keys(ByteView input) {
  const auto decoded = decode_text(input);
  const std::string_view text = decoded ? as_text(*decoded) : std::string_view();
  require(!is_utf16(input) || is_utf8(text), "UTF-16 becomes valid UTF-8");

  check_key_files(input, text);
  check_every_kind(input);
  check_foreign_key(input, text);
  check_passphrase(input, text);
  check_showing(as_text(input));
  if (keys::PublicKey key;
      !failure_of({Failure::kUsage}, [&] { key = keys::parse_public_key(text, "-r"); })) {
    if (!contains(text, "ssh-ed25519")) require_spelled_in(text, keys::to_text(key));
  }
}

}  // namespace gcmcrypt::fuzz
