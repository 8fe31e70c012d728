// decrypt --range.
#pragma once

#include "format/gcm/range.h"

namespace gcmcrypt::cmd {

// Decrypts that part into `out`, and warns if the data holds less of it than was asked for.
void write_range(const format::UnlockedFile& file, format::Range range, io::Sink& out);

}  // namespace gcmcrypt::cmd
