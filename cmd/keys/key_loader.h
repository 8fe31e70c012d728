// Turning key options into keys: it reads files and variables, and unlocks what is locked.
#pragma once

#include "cmd/keys/passphrase_source.h"
#include "format/gcm/reader.h"

namespace gcmcrypt::cmd {

// One for each run. The references must outlive it.
class KeyLoader {
 public:
  KeyLoader(const CommandLine& command, const KeyOptions& options);

  const CommandLine& command() const { return command_; }
  const KeyOptions& options() const { return options_; }
  KeySources& sources() { return sources_; }
  PassphraseSource& passphrase() { return passphrase_; }
  bool has_unlocked() const { return has_unlocked_; }

  // A locked file takes the passphrase option, or else a prompt of its own.
  keys::SecretKeys read_keys(const std::string& path);
  // All that -k, -i and --key-env name.
  keys::SecretKeys read_keys(const KeyList& list);

 private:
  keys::SecretKeys parse(keys::KeyFile file);
  SecretBytes unlock(const keys::KeyFile& locked);

  const CommandLine& command_;
  const KeyOptions& options_;
  KeySources sources_;
  PassphraseSource passphrase_;
  bool has_unlocked_ = false;
};

// Each key of `list` once, and no passphrase.
format::Audience load_audience(KeyLoader& loader, const KeyList& list);
// KEYS, for writing.
format::Audience load_audience(KeyLoader& loader, keys::Argon2Cost cost);
// KEYS, for reading. With none given, it prompts for a file that has a passphrase.
format::Keyring load_keyring(KeyLoader& loader);
// Failure::kUsage if no keys were given and the file has no passphrase to ask for.
format::UnlockedFile unlock(format::Reader& reader, const format::Keyring& keyring,
                            const KeyOptions& options);

}  // namespace gcmcrypt::cmd
