#include "keys/passphrase.h"

#include <algorithm>

#include "base/registers.h"
#include "base/text.h"
#include "keys/ascii.h"
#include "keys/normal_form.h"
#include "keys/sodium_ready.h"

namespace gcmcrypt::keys {
namespace {

// Each run of `encrypt` has its own salt. This is enough for ten years of nightly runs in one tree.
constexpr size_t kRememberedResults = 4096;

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
    throw Error(Failure::kUsage, where + ": the passphrase contains a NUL byte", Reason::kBinaryPassphrase);
  }
  // ASCII is its own normal form, and so never indexes the Unicode tables.
  if (is_ascii(text)) {
    forms_.emplace_back(text.begin(), text.end());
    return;
  }
  if (!is_utf8(as_text(text)))
    throw Error(Failure::kUsage, where + ": the passphrase is not valid UTF-8", "save it as UTF-8");
  // The text as given is what older Unicode tables made of characters that they did not know yet.
  for (const SecretBytes& form :
       {nfc(text), nfc_of_old_utf8proc(text), SecretBytes(text.begin(), text.end())}) {
    const auto same = [&](const SecretBytes& known) { return equal_in_constant_time(known, form); };
    if (std::ranges::none_of(forms_, same)) forms_.push_back(form);
  }
}

Secret<kKeySize> Passphrase::stretch(const Argon2Parameters& parameters, size_t form) {
  const std::lock_guard lock(mutex_);
  auto known = std::ranges::find_if(
      recent_, [&](const Result& result) { return result.parameters == parameters && result.form == form; });
  if (known == recent_.end()) {
    recent_.push_front({parameters, form, argon2id(forms_[form], parameters)});
    if (recent_.size() > kRememberedResults) recent_.pop_back();
    known = recent_.begin();
  }
  Secret<kKeySize> key = known->key;
  wipe_vector_registers();
  return key;
}

SecretBytes first_line(ByteView content, const std::string& where) {
  const SecretBytes text = decode_text(content, where);
  auto end = std::ranges::find(text, '\n');
  if (end != text.end() && end != text.begin() && end[-1] == '\r') --end;
  return {text.begin(), end};
}

}  // namespace gcmcrypt::keys
