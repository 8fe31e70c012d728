// Decrypting what is left of a damaged file.
#pragma once

#include "format/gcm/reader.h"

namespace gcmcrypt::format {

// Positions in the data.
struct Gap {
  uint64_t start;
  std::optional<uint64_t> size;  // nothing: all from `start` on is lost, however much that was
};

// Writes zeros for each full record that is damaged or unreadable, and drops a tail that does not verify.
// Neighbouring records make one gap. If armor broke off, it returns why.
std::optional<Error> salvage(const UnlockedFile& file, io::Sink& out,
                             const std::function<void(const Gap&)>& report);

}  // namespace gcmcrypt::format
