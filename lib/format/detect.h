// Telling the user what an input is, when it is not ours.
#pragma once

#include "io/source.h"

namespace gcmcrypt::format {

// `start` is the input's first bytes.
Error not_our_format(const io::Source& input, ByteView start);

}  // namespace gcmcrypt::format
