// OpenSSH private keys that have a passphrase. Their cipher and bcrypt are left to ssh-keygen.
#pragma once

#include "keys/key_file.h"

namespace gcmcrypt::cmd {

// The same key file with no passphrase. Nothing touches a disk, and no argument or variable holds a secret.
// A wrong passphrase is Failure::kWrongKey; any other failure, Failure::kUsage.
SecretBytes unlock_ssh_key(const keys::KeyFile& locked, ByteView passphrase);

}  // namespace gcmcrypt::cmd
