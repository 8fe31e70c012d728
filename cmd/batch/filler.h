// Making a replacement differ in size, since tools such as rsync compare only size and mtime.
#pragma once

#include "io/source.h"

namespace gcmcrypt::cmd {

// The size of header with which a file in our format is larger than the one at `old_path`. Its data is the
// rest of `plaintext`, which may be peeked at; if that is null or a long stream, as much as the old file has.
size_t header_size_to_exceed(const std::string& old_path, uint64_t old_size, io::Source* plaintext,
                             bool armor);

}  // namespace gcmcrypt::cmd
