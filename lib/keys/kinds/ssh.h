// OpenSSH's ed25519 keys, which are X25519 keys here. Errors are Failure::kUsage, and start with `where`.
#pragma once

#include "base/error.h"
#include "keys/key.h"

namespace gcmcrypt::keys {

inline constexpr std::string_view kSshEd25519 = "ssh-ed25519";
inline constexpr std::string_view kSshBegin = "-----BEGIN OPENSSH PRIVATE KEY-----";
inline constexpr std::string_view kSshEnd = "-----END OPENSSH PRIVATE KEY-----";

// A line of a .pub or authorized_keys file: "[OPTIONS] TYPE BASE64 [NAME]".
struct SshLine {
  // Empty unless `line` has that shape.
  static std::optional<SshLine> split(std::string_view line);

  bool is_supported() const { return type == kSshEd25519; }
  // Names a type that is not supported.
  PublicKey key(const std::string& where) const;

  std::string_view type;  // safe to print; "cert-authority" for a key that only signs others
  std::string_view base64;
  std::string_view rest;
  std::string_view options = {};
  std::string_view hosts = {};  // where ssh-keyscan puts them, in place of options
};

// Whether an ed25519 public key stands anywhere in `text`.
bool holds_ssh_key(std::string_view text);

// The format of PROTOCOL.key in OpenSSH's sources.
struct SshPrivateKey {
  // `text` follows the BEGIN line, and is moved past the END line. Empty if the key is damaged.
  static std::optional<SshPrivateKey> take(std::string_view& text);

  bool is_locked() const { return public_key && !secret_key; }

  std::string type;                       // safe to print
  std::optional<PublicKey> public_key{};  // if it is of type ed25519
  std::optional<SecretKey> secret_key{};  // if it also has no passphrase
  SecretBytes text{};                     // both marker lines and the base64, each ended by LF
};

Error unsupported_ssh_type(std::string_view type, const std::string& where);

}  // namespace gcmcrypt::keys
