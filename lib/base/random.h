#pragma once

#include "base/bytes.h"

namespace gcmcrypt {

// Fills `bytes` from the operating system, or throws.
void fill_random(MutableBytes bytes);

}  // namespace gcmcrypt
