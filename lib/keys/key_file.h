// Files of keys, in any encoding. Errors are Failure::kUsage, and give a line's number but never the line.
#pragma once

#include "base/descriptor.h"
#include "keys/key_text.h"

namespace gcmcrypt::keys {

inline constexpr size_t kMaxKeyFileSize = 4 * kMiB;

enum class KeyFileForm {
  kLines,      // one key a line and plain OpenSSH private keys, or anything else
  kLocked,     // a gcmcrypt file, binary or armored
  kLockedSsh,  // an OpenSSH private key of type ed25519 that has a passphrase
  kForeign,    // see parse_foreign_key()
};

// The one classifier. The parsers below refuse all but kLines.
struct ClassifiedText {
  KeyFileForm form;
  SecretBytes text;  // in UTF-8, with no byte order mark; for kLockedSsh, as ssh-keygen wrote it
};
ClassifiedText classify(ByteView content);

// A key or passphrase file's bytes.
struct KeyFile {
  static KeyFile read(const std::string& path);
  static KeyFile read(const File& file);

  bool is_locked() const { return classify(content).form == KeyFileForm::kLocked; }
  bool is_readable_by_anyone() const { return S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) != 0; }

  std::string name;  // safe to print
  struct stat status {};
  SecretBytes content;
};

enum class Wanted {
  kSecret,  // at least one secret or shared key, and no public key
  kPublic,  // any number of public keys, and no other
  kAny,     // at least one key
};

struct ParsedKeys {
  struct Entry {
    AnyKey key;
    std::string name;  // may be empty; not yet safe to print
  };

  std::vector<Entry> entries;  // in the file's order
  // Both are whole lines, safe to print.
  std::vector<std::string> warnings;     // a key listed twice
  std::vector<std::string> passed_over;  // a key that is not used: of another type, or in a joined line
};

// SSH keys that have a passphrase are added to `locked` if that is given, and are otherwise an error.
ParsedKeys parse_keys(const KeyFile& file, Wanted wanted, std::vector<KeyFile>* locked = nullptr);

// Another tool's key: 64 hex digits, 44 base64 characters, or exactly 32 bytes that are not text.
std::optional<SharedKey> parse_foreign_key(ByteView content);

// For tunnels, which take only shared, X25519 and SSH keys. Another kind is an error if the file has none of
// these, and otherwise a warning. Warnings are added to `warnings`, if that is given.
struct SecretKeys {
  std::vector<SecretKey> secret;
  std::vector<SharedKey> shared;
};
SecretKeys parse_secret_keys(const KeyFile& file, std::vector<std::string>* warnings = nullptr);
std::vector<NamedKey> parse_public_keys(const KeyFile& file, std::vector<std::string>* warnings = nullptr);

// Every secret or shared key that stands anywhere in `content`, even in a comment or among other text. For
// an OpenSSH private key, locked or not, it is the public half. It refuses nothing.
std::vector<AnyKey> find_secrets(ByteView content);

}  // namespace gcmcrypt::keys
