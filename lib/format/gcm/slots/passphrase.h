// Type 2: a passphrase.
#pragma once

#include "format/gcm/slots/kind.h"

namespace gcmcrypt::format {

// Stretches the passphrase once, under a fresh salt, for all the files of a run.
std::unique_ptr<Recipient> passphrase_recipient(keys::Passphrase& passphrase, keys::Argon2Cost cost);
// Runs Argon2 at whatever cost `slot` asks for, so the caller must check that first.
std::optional<Unwrapped> unwrap_with_passphrase(const Header& header, const Slot& slot,
                                                keys::Passphrase& passphrase);

}  // namespace gcmcrypt::format
