// Reads the saved state of the release before, whose fields have an order and no names. Nothing else knows
// that format, so these two files can go when the next release no longer needs them.
#pragma once

#include "daemon/upgrade/saved_state.h"

namespace gcmcrypt::daemon::version_1 {

inline constexpr uint8_t kVersion = 1;

// Both take bytes that begin with the version, and throw Failure::kDamaged.
SavedState read_state(ByteView bytes);
// The result is as tunnel::encode() would give it.
SecretBytes convert_flow(ByteView bytes);

}  // namespace gcmcrypt::daemon::version_1
