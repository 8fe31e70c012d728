// Type 2: a passphrase.
#pragma once

#include "format/gcm/slots/kind.h"

namespace gcmcrypt::format {

// Stretches the passphrase once, under a fresh salt, for all the files of a run.
std::unique_ptr<Recipient> passphrase_recipient(keys::Passphrase& passphrase, keys::Argon2Cost cost);
// It spends whatever a slot asks for. `passphrase` must outlive it.
std::unique_ptr<Identity> passphrase_identity(keys::Passphrase& passphrase);

}  // namespace gcmcrypt::format
