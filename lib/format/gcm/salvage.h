// Decrypting what is left of a damaged file.
#pragma once

#include "format/gcm/reader.h"

namespace gcmcrypt::format {

// Positions in the data.
struct Gap {
  uint64_t start;
  std::optional<uint64_t> size;  // nothing: all from `start` on is lost, however much that was
};

struct SalvageEnd {
  std::optional<Error> damage;      // that is not a gap: armor that broke off, or a damaged commitment
  bool has_trailing_bytes = false;  // after the last record, which was found all the same
};

// Writes zeros for each full record that is damaged or unreadable, and drops a tail that does not verify.
// Neighbouring records make one gap. A last record with bytes after it is found unless the 16 before it are
// all damaged. If neither the commitment nor any record verifies, it throws, and has written nothing.
SalvageEnd salvage(const UnlockedFile& file, io::Sink& out, const std::function<void(const Gap&)>& report);

}  // namespace gcmcrypt::format
