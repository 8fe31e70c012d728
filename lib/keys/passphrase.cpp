#include "keys/passphrase.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/text.h"
#include "keys/ascii.h"
#include "keys/sodium_ready.h"

namespace gcmcrypt::keys {
namespace {

// A tree that gained files every night for ten years still costs one Argon2 a night.
constexpr size_t kRememberedResults = 4096;

SecretBytes normalise(ByteView text, const std::string& where) {
  // ASCII is its own normal form, and so never indexes the Unicode tables.
  if (is_ascii(text)) return {text.begin(), text.end()};

  // utf8proc_NFC would leave copies in memory that it frees itself.
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  const auto size = static_cast<utf8proc_ssize_t>(text.size());
  const utf8proc_ssize_t count = utf8proc_decompose(text.data(), size, nullptr, 0, options);
  if (count < 0)
    throw Error(Failure::kUsage, where + ": the passphrase is not valid UTF-8", "save it as UTF-8");
  std::vector<int32_t, WipingAllocator<int32_t>> buffer(static_cast<size_t>(count) + 1);
  utf8proc_decompose(text.data(), size, buffer.data(), count, options);
  const utf8proc_ssize_t encoded_size = utf8proc_reencode(buffer.data(), count, options);
  const auto* encoded = reinterpret_cast<const uint8_t*>(buffer.data());
  return {encoded, encoded + encoded_size};
}

Secret<kKeySize> argon2id(ByteView text, const Argon2Parameters& parameters) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  ensure_sodium_ready();
  const auto [passes, memory_kib] = parameters.cost;
  Secret<kKeySize> key;
  if (crypto_pwhash_argon2id(key.data(), key.size(), as_text(text).data(), text.size(),
                             parameters.salt.data(), passes, memory_kib * kKiB,
                             crypto_pwhash_argon2id_ALG_ARGON2ID13) != 0) {
    throw Error(Failure::kSystem,
                "cannot get the " + std::to_string(memory_kib) + " KiB of memory that Argon2 needs",
                "free some memory, or raise this process's limit");
  }
  return key;
}

}  // namespace

Passphrase::Passphrase(ByteView text, const std::string& where) {
  if (text.empty()) throw Error(Failure::kUsage, where + ": the passphrase is empty");
  if (std::ranges::count(text, 0) != 0) {
    throw Error(Failure::kUsage, where + ": the passphrase contains a NUL byte",
                "for a binary key, use `gcmcrypt keygen --shared --import FILE`");
  }
  text_ = normalise(text, where);
}

Secret<kKeySize> Passphrase::stretch(const Argon2Parameters& parameters) {
  const std::lock_guard lock(mutex_);
  for (const auto& [known, key] : recent_) {
    if (known == parameters) return key;
  }
  recent_.emplace_front(parameters, argon2id(text_, parameters));
  if (recent_.size() > kRememberedResults) recent_.pop_back();
  return recent_.front().second;
}

SecretBytes first_line(ByteView content, const std::string& where) {
  auto text = decode_text(content);
  if (!text) throw Error(Failure::kUsage, where + ": the passphrase is broken UTF-16", "save it as UTF-8");
  auto end = std::ranges::find(*text, '\n');
  if (end != text->end() && end != text->begin() && end[-1] == '\r') --end;
  return {text->begin(), end};
}

}  // namespace gcmcrypt::keys
