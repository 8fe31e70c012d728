// What `openssl enc` would have been told: the key size, and a passphrase with its derivation or a raw key.
#pragma once

#include "cmd/keys/passphrase_source.h"
#include "format/openssl/key.h"

namespace gcmcrypt::cmd {

class CbcKeyOptions {
 public:
  enum class Use { kEncrypt, kDecrypt };

  CbcKeyOptions(CommandLine& command, Use use);

  bool is_raw() const { return raw_key_file_.has_value(); }
  bool has_fixed_salt() const { return salt_.has_value(); }
  // Checks the options, then reads or asks for the secret.
  format::OpensslKeying keying();
  const KeySources& sources() const { return sources_; }

 private:
  format::OpensslKeying raw_keying(size_t key_size);
  format::OpensslKeying passphrase_keying(size_t key_size);
  SecretBytes read_passphrase();

  CommandLine& command_;
  Use use_;
  KeySources sources_;
  PassphraseOptions passphrase_;
  std::optional<std::string> kdf_;
  std::optional<std::string> digest_;
  std::optional<std::string> iterations_;
  std::optional<std::string> salt_size_;
  std::optional<std::string> salt_;
  std::optional<std::string> raw_key_file_;
  std::optional<std::string> iv_;
  std::optional<std::string> bits_;
};

// Pairs of hex digits, perhaps with white space among them. Errors name `where`, and never show the text.
SecretBytes parse_hex(std::string_view text, const std::string& where);

}  // namespace gcmcrypt::cmd
