#include "keys/key_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "keys/key_text.h"

namespace gcmcrypt::keys {
namespace {

constexpr size_t kShortestKeyText = 62;

Error as_usage_error(const Error& error) { return error.restated(Failure::kUsage, error.what()); }

// A word ends at a blank, or at anything outside ASCII, such as a no-break space.
std::string_view take_word(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](uint8_t byte) { return byte <= ' ' || byte >= 0x80; });
  const std::string_view word(text.begin(), end == text.begin() ? end + 1 : end);
  text = trim(text.substr(word.size()));
  return word;
}

bool holds_a_key(std::string_view text) {
  while (!text.empty()) {
    const std::string_view word = take_word(text);
    if (word.size() >= kShortestKeyText && has_key_prefix(word)) return true;
  }
  return false;
}

// Calls `visit(key, rest of the line, where)` for each line that is not blank or a comment.
template <class Visit>
void for_each_key(const KeyFile& file, Visit visit) {
  if (file.is_locked()) {
    throw Error(Failure::kUsage, file.name + ": this key file is encrypted, and cannot be unlocked here",
                "`gcmcrypt decrypt` writes a plain copy");
  }
  const auto decoded = decode_text(file.content);
  if (!decoded) throw Error(Failure::kUsage, file.name + ": not a key file: it is broken UTF-16");

  std::string_view text = as_text(*decoded);
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<size_t>(text.size(), text.starts_with("\r\n") ? 2 : 1));

    line = trim(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    const std::string where = file.name + ": line " + std::to_string(number);
    const std::string_view key = take_word(line);
    if (holds_a_key(line)) {
      throw Error(Failure::kUsage, where + ": a key stands after other text",
                  "start each key on a line of its own");
    }
    visit(key, line, where);
  }
}

}  // namespace

KeyFile KeyFile::read(const std::string& path) try {
  return read(File::open(path));
} catch (const Error& error) {
  if (!has_key_prefix(path) || path.size() < kShortestKeyText) throw as_usage_error(error);
  throw Error(Failure::kUsage, "a key was given where the name of a key file is needed",
              "a public key goes after -r; a secret key belongs in a file");
}

KeyFile KeyFile::read(const File& file) try {
  KeyFile result{file.name(), file.status(), file.read_past(kMaxKeyFileSize)};
  if (result.content.size() > kMaxKeyFileSize) {
    throw Error(Failure::kUsage,
                file.name() + ": too large for a key or passphrase file (the limit is 4 MiB)");
  }
  return result;
} catch (const Error& error) {
  throw as_usage_error(error);
}

bool KeyFile::is_locked() const {
  if (as_text(content).starts_with("\x89GCM")) return true;
  const auto text = decode_text(content);
  return text && as_text(*text).find("-----BEGIN GCMCRYPT FILE-----") != std::string_view::npos;
}

SecretKeys parse_secret_keys(const KeyFile& file) {
  if (!file.is_locked() && parse_foreign_key(file.content)) {
    throw Error(Failure::kUsage,
                file.name + ": hex, base64 or raw bytes do not say what kind of key they are",
                "if this is a shared secret, convert it with `gcmcrypt keygen --shared --import FILE`");
  }
  SecretKeys keys;
  for_each_key(file, [&](std::string_view text, std::string_view rest, const std::string& where) {
    const AnyKey key = parse_key(text, where);
    if (std::holds_alternative<PublicKey>(key)) {
      throw Error(Failure::kUsage, where + ": this is a public key, where a secret key is needed",
                  "give the file that `gcmcrypt keygen` wrote; to encrypt to public keys, use -R");
    }
    if (!rest.empty())
      throw Error(Failure::kUsage, where + ": text follows the key", "start a comment with #");
    if (const auto* secret = std::get_if<SecretKey>(&key)) keys.secret.push_back(*secret);
    if (const auto* shared = std::get_if<SharedKey>(&key)) keys.shared.push_back(*shared);
  });
  if (keys.secret.empty() && keys.shared.empty()) {
    throw Error(Failure::kUsage, file.name + ": there is no key in this file", "`gcmcrypt keygen` makes one");
  }
  return keys;
}

std::vector<NamedKey> parse_public_keys(const KeyFile& file) {
  std::vector<NamedKey> keys;
  for_each_key(file, [&](std::string_view text, std::string_view name, const std::string& where) {
    keys.push_back({parse_public_key(text, where), std::string(name)});
  });
  return keys;
}

}  // namespace gcmcrypt::keys
