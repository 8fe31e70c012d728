// Telling the user what an input is, when it is not ours.
#pragma once

#include "file/source.h"

namespace gcmcrypt::file {

// `start` is the input's first bytes.
Error not_our_format(const Source& input, ByteView start);

}  // namespace gcmcrypt::file
