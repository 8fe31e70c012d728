// Reading an `openssl enc` file, binary or base64.
#pragma once

#include "format/openssl/key.h"

namespace gcmcrypt::format {

inline constexpr size_t kMaxExpectedPrefix = 1024;

struct OpensslReading {
  ByteView expected_prefix;
  bool base64 = false;  // if not, it is detected
  unsigned threads = 1;
};

// Bad padding or another prefix is Failure::kWrongKey; a bad length, header or base64 is Failure::kDamaged.
// That it returns does not prove that the key was right or the data untouched.
//
// The prefix is checked before anything is written. So are length and padding, unless the ciphertext is over
// 256 KiB and comes from a stream or from base64.
void decrypt_openssl(io::Source& in, io::Sink& out, const OpensslKeying& keying,
                     const OpensslReading& reading);

}  // namespace gcmcrypt::format
