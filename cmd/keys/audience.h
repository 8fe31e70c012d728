// The keys that a run writes for.
#pragma once

#include "cmd/keys/key_loader.h"
#include "format/gcm/audience.h"

namespace gcmcrypt::cmd {

// The keys of `list`, and the sender if --sender is given. No passphrase yet.
format::Audience load_audience(KeyLoader& loader, const KeyList& list);

// All of KEYS, for new files. It has been checked.
format::Audience load_audience(KeyLoader& loader, const WritingOptions& options);

// Failure::kUsage if no file can be written for it. Warns, once a run, if it mixes post-quantum keys with
// others.
void check_audience(const format::Audience& audience);

}  // namespace gcmcrypt::cmd
