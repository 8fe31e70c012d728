#pragma once

#include <sodium.h>

#include "base/error.h"

namespace gcmcrypt::keys {

// Lets libsodium pick this CPU's code for X25519 and Argon2. Its hashes need no such step.
inline void ensure_sodium_ready() {
  static const bool ready = sodium_init() >= 0;
  if (!ready) throw Error(Failure::kSystem, "libsodium cannot start");
}

}  // namespace gcmcrypt::keys
