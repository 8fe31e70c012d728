// The keys that a run reads with, and the senders that it accepts.
#pragma once

#include "cmd/keys/key_loader.h"
#include "format/gcm/reader.h"

namespace gcmcrypt::cmd {

// With no keys given, it prompts for a file that has a passphrase. `loader` must outlive it.
format::Keyring load_keyring(KeyLoader& loader);

// Also Failure::kUsage if no keys were given and the file has no passphrase to ask for.
format::UnlockedFile unlock(format::Reader& reader, const format::Keyring& keyring,
                            const KeyOptions& options);

}  // namespace gcmcrypt::cmd
