// Telling formats apart by their first bytes.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

namespace gcmcrypt::format {

enum class Format {
  kEmpty,
  kBinary,  // ours, or as much of its magic as there is
  kArmor,   // ours, with nothing before the BEGIN line
  kAge,
  kOpenPgp,
  kOpenssl,
  kReencoded,   // ours, turned into UTF-16
  kTextMode,    // ours, with its line endings or top bits changed
  kBareBase64,  // our armor without its BEGIN line
  kUnknown,
};

// Eight bytes tell whether it is kBinary. All that is not may still have our armor further on.
Format detect(ByteView start);

// Says what an input is, as Failure::kDamaged, once it is known to have no armor either.
Error not_our_format(Format format, const std::string& name);

}  // namespace gcmcrypt::format
