// The keys that a run reads with, and the senders that it accepts.
#pragma once

#include "cmd/keys/key_loader.h"
#include "format/gcm/reader.h"

namespace gcmcrypt::cmd {

enum class KeyFolder { kUse, kIgnore };

// With no secret given, it takes the keys of the user's folder, and then prompts for a file that has a
// passphrase. `loader` must outlive it.
format::Keyring load_keyring(KeyLoader& loader, KeyFolder folder = KeyFolder::kUse);

// Also Failure::kUsage if there are no keys and the file has no passphrase to ask for.
format::UnlockedFile unlock(format::Reader& reader, const format::Keyring& keyring, const KeyOptions& options,
                            format::Commitment commitment = format::Commitment::kMustVerify);

}  // namespace gcmcrypt::cmd
