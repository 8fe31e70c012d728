// Files of keys, one a line. Errors are Failure::kUsage, and give a line's number but never the line.
#pragma once

#include <string>

#include "base/descriptor.h"
#include "keys/key.h"

namespace gcmcrypt::keys {

inline constexpr size_t kMaxKeyFileSize = 4 * kMiB;

// A key or passphrase file's bytes.
struct KeyFile {
  static KeyFile read(const std::string& path);
  static KeyFile read(const File& file);

  // Whether it is itself a gcmcrypt file, binary or armored. The parsers below refuse that.
  bool is_locked() const;
  bool is_readable_by_anyone() const { return S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) != 0; }

  std::string name;  // safe to print
  struct stat status {};
  SecretBytes content;
};

struct SecretKeys {
  std::vector<SecretKey> secret;
  std::vector<SharedKey> shared;
};

struct NamedKey {
  PublicKey key;
  std::string name;  // may be empty; not yet safe to print
};

// At least one key, and no public key.
SecretKeys parse_secret_keys(const KeyFile& file);
// Any number of public keys, and no other kind.
std::vector<NamedKey> parse_public_keys(const KeyFile& file);

}  // namespace gcmcrypt::keys
