// Whether a file that is about to be encrypted and removed may be the only way to open the result.
#pragma once

#include "format/gcm/audience.h"
#include "io/source.h"

namespace gcmcrypt::format {

enum class KeyHeld {
  kNone,
  kLockedKey,       // perhaps: it is a small gcmcrypt file with only a passphrase slot
  kPluginIdentity,  // whose recipient only the plugin knows
  kRecipientsKey,   // the secret key of one of `audience`, or its shared key
};

// Peeks, and consumes nothing. It sees all of a file that is small enough to be a key file.
KeyHeld key_held_in(io::Source& input, const Audience& audience);

}  // namespace gcmcrypt::format
