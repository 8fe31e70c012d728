// Passphrases, and the keys that Argon2id stretches them into.
#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "keys/key.h"

namespace gcmcrypt::keys {

struct Argon2Cost {
  uint32_t passes = 3;
  uint32_t memory_kib = 256 * 1024;

  bool is_valid() const { return passes >= 1 && memory_kib >= 8; }
  // Beyond what a reader spends unasked: over 1 GiB, or over 16 GiB summed across the passes.
  bool is_costly() const {
    return memory_kib > kGiB / kKiB || uint64_t{passes} * memory_kib > 16 * kGiB / kKiB;
  }
  bool operator==(const Argon2Cost&) const = default;
};

struct Argon2Parameters {
  Argon2Cost cost;
  std::array<uint8_t, 16> salt{};

  bool operator==(const Argon2Parameters&) const = default;
};

class Passphrase {
 public:
  // Normalises to NFC. Text that is empty, holds NUL or is not UTF-8 is Failure::kUsage, naming `where`.
  Passphrase(ByteView text, const std::string& where);

  // Form 0 is NFC, which writers use. A reader also tries the others, which are what other versions of
  // utf8proc make of the text, since some files were written with those.
  size_t form_count() const { return forms_.size(); }
  // Remembers recent results, so that the files of one run cost one Argon2. Threads take turns.
  Secret<kKeySize> stretch(const Argon2Parameters& parameters, size_t form = 0);

 private:
  struct Result {
    Argon2Parameters parameters;
    size_t form;
    Secret<kKeySize> key;
  };

  std::vector<SecretBytes> forms_;
  std::mutex mutex_;
  std::deque<Result> recent_;
};

// A passphrase file's first line without its LF or CRLF, in UTF-8.
SecretBytes first_line(ByteView content, const std::string& where);

}  // namespace gcmcrypt::keys
