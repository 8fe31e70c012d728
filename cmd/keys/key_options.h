// The KEYS and NEW-KEYS options, and the keys that they name.
#pragma once

#include "cmd/keys/unlocker.h"
#include "format/gcm/reader.h"

namespace gcmcrypt::cmd {

// -k, -r and -R, or with the prefix "new-" their --new- forms.
struct KeyList {
  KeyList(CommandLine& command, const std::string& prefix);

  bool empty() const { return key_files.empty() && recipients.empty() && recipient_files.empty(); }
  // Each key once, and no passphrase yet.
  format::Audience audience(Unlocker& unlocker, KeySources& sources) const;

  std::string recipient_option;
  Words key_files;
  Words recipients;
  Words recipient_files;
};

class KeyOptions {
 public:
  explicit KeyOptions(CommandLine& command);

  bool given() { return !list_.empty() || unlocker_.passphrase().given(); }
  bool has_public_keys() const { return !list_.recipients.empty() || !list_.recipient_files.empty(); }
  KeySources& sources() { return sources_; }
  Unlocker& unlocker() { return unlocker_; }

  // For writing.
  format::Audience audience(keys::Argon2Cost cost);
  // For reading. With no keys given, it prompts for a file that has a passphrase.
  format::Keyring keyring();
  // Failure::kUsage if no keys were given and the file has no passphrase to ask for.
  format::UnlockedFile unlock(format::Reader& reader, const format::Keyring& keyring);

 private:
  CommandLine& command_;
  KeySources sources_;
  KeyList list_;
  Unlocker unlocker_;
};

}  // namespace gcmcrypt::cmd
