// The saved state as bytes.
#pragma once

#include "daemon/upgrade/saved_state.h"

namespace gcmcrypt::daemon {

// `state` is left as it is.
SecretBytes serialize(SavedState& state);
// Throws Failure::kDamaged. No descriptor of the result is a standard one or is named twice, no serial comes
// twice, and each connection's tunnel exists.
SavedState parse_saved_state(ByteView bytes);

}  // namespace gcmcrypt::daemon
