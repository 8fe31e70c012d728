// Reading secret key files, which may themselves be encrypted under a passphrase.
#pragma once

#include "cmd/keys/passphrase_option.h"

namespace gcmcrypt::cmd {

// Adds the passphrase options and --allow-costly-kdf to a command.
class Unlocker {
 public:
  Unlocker(CommandLine& command, KeySources& sources);

  PassphraseOption& passphrase() { return passphrase_; }
  bool allows_costly_kdf() const { return allow_costly_kdf_; }
  bool has_unlocked() const { return has_unlocked_; }

  // A locked file takes the passphrase option, or else a prompt of its own.
  keys::SecretKeys read_keys(const std::string& path);

 private:
  SecretBytes unlock(const keys::KeyFile& locked);

  KeySources& sources_;
  PassphraseOption passphrase_;
  bool allow_costly_kdf_ = false;
  bool has_unlocked_ = false;
};

}  // namespace gcmcrypt::cmd
