// Sealing a file key for each of its readers, and finding it again.
#pragma once

#include <functional>

#include "format/gcm/header.h"

namespace gcmcrypt::format {

using FileKey = Secret<32>;

// A passphrase as a writer uses it: stretched once, under a fresh salt, for all the files of a run.
struct StretchedPassphrase {
  StretchedPassphrase(keys::Passphrase& passphrase, keys::Argon2Cost cost);

  keys::Argon2Parameters parameters;
  Secret<keys::kKeySize> key;
};

// Everyone who will be able to open a file.
struct Audience {
  size_t slot_count() const;
  bool lists_recipients() const { return !recipients.empty() && !hide_recipients; }

  std::vector<keys::SharedKey> shared;
  std::vector<keys::PublicKey> recipients;
  std::optional<StretchedPassphrase> passphrase;
  bool hide_recipients = false;
};

// What a reader can try.
struct Keyring {
  std::vector<keys::SharedKey> shared;
  std::vector<keys::SecretKey> secret;
  // May prompt, so it is called only when no key fits. Empty if there is no passphrase.
  std::function<keys::Passphrase&()> passphrase;
  bool allow_costly_kdf = false;
};

struct OpenedSlot {
  FileKey file_key;
  std::optional<keys::PublicKey> recipient;  // if a secret key opened it
};

Header seal_header(const FileKey& file_key, const Audience& audience);

// The errors of these two name `source`. If nothing fits, that is Failure::kWrongKey.
OpenedSlot open_header(const Header& header, const Keyring& keyring, const io::Source& source);
// Gives nothing if the file has recipients but does not list them.
std::optional<std::vector<keys::PublicKey>> open_recipient_list(const Header& header, const FileKey& file_key,
                                                                const io::Source& source);

}  // namespace gcmcrypt::format
