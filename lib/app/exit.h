// How an error ends a program: its exit code, and the hint that follows its message.
#pragma once

#include "base/error.h"

namespace gcmcrypt {

// Scripts rely on these numbers. When several apply, the highest wins.
enum class Exit : int { kOk = 0, kSystem = 1, kUsage = 2, kWrongKey = 3, kDamaged = 4, kSender = 5 };

Exit exit_code(const Error& error);
// What the user can do about it; may be empty.
std::string hint_for(const Error& error);

}  // namespace gcmcrypt
